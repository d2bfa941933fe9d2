{{- $values := .Values.singletonName -}}
{{- if $values.enabled -}}
  {{- $misnamed := list -}}
  {{- $wanted := dict -}}
  {{- range $rule := $values.settings.rules -}}
    {{- range $key, $value := pick . "name" "namespace" -}}
      {{- $about := printf "%s for %s in the group %q" $key $rule.kind $rule.group -}}
      {{- if ne $value (get $wanted $about | default $value) -}}
        {{- fail (printf "singletonName.settings.rules: two rules want a different %s, so no object could pass both" $about) -}}
      {{- end -}}
      {{- $_ := set $wanted $about $value -}}
    {{- end -}}
    {{- $wrong := list (printf "%s != %s" (include "picket.cel.name" "object") (toJson .name)) -}}
    {{- with .namespace -}}
      {{- $wrong = append $wrong (printf "%s != %s" (include "picket.cel.namespace" "object") (toJson .)) -}}
    {{- end -}}
    {{- $misnamed = append $misnamed (include "picket.cel.all" (list (include "picket.cel.kind" .) (include "picket.cel.any" $wrong))) -}}
  {{- end -}}
  {{- include "picket.policy" (dict
        "root" $ "name" "singleton-name" "module" "singleton-name" "values" $values
        "rules" (include "picket.rules" (list $values.settings.rules (list "CREATE" "UPDATE")) | fromJsonArray)
        "conditions" (dict
          "misnamed" (join " || " $misnamed)
          "not-being-deleted" `!(request.operation == "UPDATE" && has(oldObject.metadata.deletionTimestamp))`)
        "auditable" true "category" "Resource validation" "severity" "medium") -}}
{{- end }}
