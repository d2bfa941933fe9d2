{{- range include "picket.podSecurity.all" .Values.podSecurity | fromJsonArray -}}
  {{- include "picket.podSecurity" (dict "root" $ "name" (print "pod-security" .suffix) "values" .values) -}}
{{- end }}
