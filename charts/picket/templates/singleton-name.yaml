{{- $values := .Values.singletonName -}}
{{- if $values.enabled -}}
  {{- $misnamed := list -}}
  {{- range $values.settings.rules -}}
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
