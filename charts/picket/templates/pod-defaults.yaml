{{- if (.Values.podDefaults).enabled -}}
  {{- $values := pick .Values.podSecurity "settings" "namespaceSelector" -}}
  {{- range $key, $value := .Values.podDefaults }}{{ $_ := set $values $key $value }}{{ end -}}
  {{- $_ := set $values "mode" ($values.mode | default "protect") -}}
  {{- /* A pod that misses its defaults is still judged by pod-security. */ -}}
  {{- $_ := set $values "failurePolicy" ($values.failurePolicy | default "Ignore") -}}
  {{- include "picket.podPolicy" (dict
        "root" $ "name" "pod-defaults" "module" "pod-defaults" "values" $values
        "mutating" true "severity" "low") -}}
{{- end }}
