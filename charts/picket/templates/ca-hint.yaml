{{- $values := .Values.caHint -}}
{{- if $values.enabled -}}
  {{- $settings := $values.settings | default dict -}}
  {{- /* The module's default. In values.yaml, Helm would merge it into the user's selector. */ -}}
  {{- $default := dict "matchExpressions" (list (dict "key" "sylva-project.org/workload-cluster" "operator" "Exists")) -}}
  {{- $selector := dig "namespaceSelector" $default $settings -}}
  {{- $shared := dict "root" $ "module" "ca-hint" "mutating" true "category" "Cluster lifecycle" "severity" "low" -}}

  {{- /* No webhook selector here: it would hide a namespace that has to lose its hint. */ -}}
  {{- include "picket.policy" (merge (dict
        "name" "ca-hint-namespaces"
        "values" (set (deepCopy $values) "failurePolicy" "Ignore")
        "rules" (list (dict "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "namespaces") "operations" (list "CREATE" "UPDATE")))
        "conditions" (dict "selected-or-hinted" (printf "%s || %s"
          (include "picket.cel.selected" (list "object" $selector))
          (include "picket.cel.entry" (list "object.metadata.labels" "picket/ca-hint" list))))
      ) $shared) -}}

  {{- with $settings.helmReleases -}}
    {{- $releases := dict "group" "helm.toolkit.fluxcd.io" "kind" "HelmRelease" "resource" "helmreleases" -}}
    {{- include "picket.policy" (merge (dict
          "name" "ca-hint-helmreleases"
          "values" $values
          "rules" (include "picket.rules" (list (list $releases) (list "CREATE" "UPDATE")) | fromJsonArray)
          "namespaces" (include "picket.requirements" $selector | fromJsonArray)
          "conditions" (dict
            "named" (include "picket.cel.matches" (list (include "picket.cel.name" "object") .))
            "not-being-deleted" "!has(object.metadata.deletionTimestamp)")
        ) $shared) -}}
  {{- end -}}
{{- end }}
