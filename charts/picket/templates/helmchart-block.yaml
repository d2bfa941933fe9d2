{{- $values := .Values.helmchartBlock -}}
{{- if $values.enabled -}}
  {{- $targets := list (dict "group" "helm.cattle.io" "kind" "HelmChart" "resource" "helmcharts" "prefix" "") -}}
  {{- if dig "blockUninstallJobs" true $values.settings -}}
    {{- $targets = append $targets (dict "group" "batch" "kind" "Job" "resource" "jobs" "prefix" "helm-delete-") -}}
  {{- end -}}
  {{- $rules := list -}}
  {{- $blocked := list -}}
  {{- range $target := $targets -}}
    {{- $rules = append $rules (dict "apiGroups" (list .group) "apiVersions" (list "v1") "resources" (list .resource) "operations" (list "CREATE")) -}}
    {{- $names := list -}}
    {{- range $values.settings.names }}{{ $names = append $names (print $target.prefix .) }}{{ end -}}
    {{- $blocked = append $blocked (include "picket.cel.all" (list
          (include "picket.cel.kind" .)
          (include "picket.cel.matches" (list (include "picket.cel.name" "object") $names)))) -}}
  {{- end -}}
  {{- include "picket.policy" (dict
        "root" $ "name" "helmchart-block" "module" "helmchart-block" "values" $values
        "rules" $rules "conditions" (dict "blocked-name" (join " || " $blocked))
        "category" "Cluster lifecycle" "severity" "high") -}}
{{- end }}
