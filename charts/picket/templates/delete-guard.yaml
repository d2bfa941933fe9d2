{{- $values := .Values.deleteGuard -}}
{{- if $values.enabled -}}
  {{- $guarded := list -}}
  {{- range $values.settings.rules -}}
    {{- $tests := list (include "picket.cel.kind" .) -}}
    {{- with .names -}}
      {{- $tests = append $tests (include "picket.cel.matches" (list (include "picket.cel.name" "oldObject") .)) -}}
    {{- end -}}
    {{- with .namespaces -}}
      {{- $tests = append $tests (include "picket.cel.matches" (list (include "picket.cel.namespace" "oldObject") .)) -}}
    {{- end -}}
    {{- with .selector -}}
      {{- $tests = append $tests (include "picket.cel.selected" (list "oldObject" .)) -}}
    {{- end -}}
    {{- /* The ways around a guard must work while the server is down. */ -}}
    {{- with .unlockAnnotation -}}
      {{- $tests = append $tests (print "!" (include "picket.cel.entry" (list "oldObject.metadata.annotations" . (list "true")))) -}}
    {{- end -}}
    {{- if or .allowUsers .allowGroups -}}
      {{- $tests = append $tests (print "!" (include "picket.cel.requester" (list .allowUsers .allowGroups))) -}}
    {{- end -}}
    {{- $guarded = append $guarded (include "picket.cel.all" $tests) -}}
  {{- end -}}
  {{- include "picket.policy" (dict
        "root" $ "name" "delete-guard" "module" "delete-guard" "values" $values
        "rules" (include "picket.rules" (list $values.settings.rules (list "DELETE")) | fromJsonArray)
        "conditions" (dict "guarded" (join " || " $guarded))
        "category" "Cluster lifecycle" "severity" "high") -}}
{{- end }}
