{{- /* Renders nothing. One invalid policy keeps its whole policy server from starting. */ -}}
{{- with include "picket.problems" . -}}
  {{- fail (print "These values cannot work:" .) -}}
{{- end -}}
