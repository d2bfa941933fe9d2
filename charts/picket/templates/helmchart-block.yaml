{{- $values := .Values.helmchartBlock -}}
{{- if $values.enabled -}}
  {{- $names := $values.settings.names -}}
  {{- $blocksUninstalls := ne (toJson $values.settings.blockUninstallJobs) "false" -}}
  {{- $deletes := `request.operation == "DELETE"` -}}
  {{- $newName := include "picket.cel.name" "object" -}}
  {{- $chartName := printf "(%s ? %s : %s)" $deletes (include "picket.cel.name" "oldObject") $newName -}}
  {{- $blocked := list (include "picket.cel.all" (list
        (include "picket.cel.kind" (dict "group" "helm.cattle.io" "kind" "HelmChart"))
        (include "picket.cel.matches" (list $chartName $names)))) -}}
  {{- $operations := $blocksUninstalls | ternary (list "CREATE" "DELETE") (list "CREATE") -}}
  {{- $rules := list (dict "apiGroups" (list "helm.cattle.io") "apiVersions" (list "v1") "resources" (list "helmcharts") "operations" $operations) -}}
  {{- $conditions := dict -}}
  {{- if $blocksUninstalls -}}
    {{- $rules = append $rules (dict "apiGroups" (list "batch") "apiVersions" (list "v1") "resources" (list "jobs") "operations" (list "CREATE")) -}}
    {{- $jobs := list -}}
    {{- range $names }}{{ $jobs = append $jobs (print "helm-delete-" .) }}{{ end -}}
    {{- $blocked = append $blocked (include "picket.cel.all" (list
          (include "picket.cel.kind" (dict "group" "batch" "kind" "Job"))
          (include "picket.cel.matches" (list $newName $jobs)))) -}}
    {{- $isUnmanaged := include "picket.cel.entry" (list "oldObject.metadata.annotations" "helmcharts.helm.cattle.io/unmanaged" list) -}}
    {{- $_ := set $conditions "not-handed-over" (printf "!(%s && %s)" $deletes $isUnmanaged) -}}
  {{- end -}}
  {{- include "picket.policy" (dict
        "root" $ "name" "helmchart-block" "module" "helmchart-block" "values" $values
        "rules" $rules "conditions" (set $conditions "blocked-name" (join " || " $blocked))
        "category" "Cluster lifecycle" "severity" "high") -}}
{{- end }}
