{{- $main := .Values.podSecurity -}}
{{- if $main.enabled -}}
  {{- include "picket.podSecurity" (dict "root" $ "name" "pod-security" "values" $main) -}}
  {{- range $name, $own := $main.additional -}}
    {{- if dig "enabled" true $own -}}
      {{- $values := pick $main "mode" "policyServer" "backgroundAudit" -}}
      {{- /* A failure policy was chosen for its mode, so it is inherited only with it. */ -}}
      {{- if not $own.mode }}{{ $_ := set $values "failurePolicy" $main.failurePolicy }}{{ end -}}
      {{- range $key, $value := $own }}{{ $_ := set $values $key $value }}{{ end -}}
      {{- include "picket.podSecurity" (dict "root" $ "name" (print "pod-security-" $name) "values" $values) -}}
    {{- end -}}
  {{- end -}}
{{- end }}
