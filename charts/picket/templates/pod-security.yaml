{{- $hasDefaults := and (.Values.podDefaults).enabled (ne ((.Values.podDefaults).mode | default "protect") "monitor") -}}
{{- range include "picket.podSecurity.all" .Values.podSecurity | fromJsonArray -}}
  {{- /* pod-defaults follows the main policy alone. */ -}}
  {{- if and $hasDefaults (not .suffix) -}}
    {{- $settings := .values.settings | default dict -}}
    {{- if not (hasKey $settings "podDefaults") }}{{ $_ := set .values "settings" (set $settings "podDefaults" true) }}{{ end -}}
  {{- end -}}
  {{- include "picket.podPolicy" (dict
        "root" $ "name" (print "pod-security" .suffix) "module" "pod-security" "values" .values
        "auditable" true "severity" "high") -}}
{{- end }}
