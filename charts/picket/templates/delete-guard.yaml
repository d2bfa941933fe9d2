{{- $values := deepCopy .Values.deleteGuard -}}
{{- if $values.enabled -}}
  {{- $_ := set $values.settings "rules" (concat $values.settings.rules (include "picket.crdRules" . | fromJsonArray)) -}}
  {{- $guarded := list -}}
  {{- range $values.settings.rules -}}
    {{- $tests := list (include "picket.cel.kind" .) -}}
    {{- with .names -}}
      {{- $tests = append $tests (include "picket.cel.matches" (list (include "picket.cel.name" "oldObject") .)) -}}
    {{- end -}}
    {{- with .namespaces -}}
      {{- $tests = append $tests (include "picket.cel.matches" (list (include "picket.cel.namespace" "oldObject") .)) -}}
    {{- end -}}
    {{- if hasKey . "selector" -}}
      {{- $tests = append $tests (include "picket.cel.selected" (list "oldObject" .selector)) -}}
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

{{- /*
Further rules for the CRDs of the guarded custom kinds, as a JSON list, because deleting a CRD removes
its objects without admission. Whoever may delete the objects may delete their CRD. Takes the chart.
*/}}
{{- define "picket.crdRules" -}}
  {{- $given := .Values.deleteGuard.settings.rules -}}
  {{- $builtIn := (.Files.Get "files/tables.json" | fromJson).builtInGroups -}}
  {{- $crd := dict "group" "apiextensions.k8s.io" "kind" "CustomResourceDefinition" "resource" "customresourcedefinitions" "unlockAnnotation" "picket/allow-delete" -}}
  {{- /* A rule of the user's own for a CRD decides how that CRD is unlocked. */ -}}
  {{- $own := list -}}
  {{- range $given -}}
    {{- if and (eq .group $crd.group) (eq .kind $crd.kind) (not (hasKey . "namespaces")) (not (hasKey . "selector")) -}}
      {{- $own = concat $own .names -}}
    {{- end -}}
  {{- end -}}
  {{- $isOwn := include "picket.regex" $own -}}

  {{- $rules := list -}}
  {{- $byAllowed := dict -}}
  {{- range $rule := $given -}}
    {{- /* The API server refuses a CRD whose group has no dot. */ -}}
    {{- if and (regexMatch "[.*?]" .group) (not (has .group $builtIn)) -}}
      {{- $allowed := dict -}}
      {{- range $key, $patterns := pick . "allowUsers" "allowGroups" -}}
        {{- if $patterns }}{{ $_ := set $allowed $key $patterns }}{{ end -}}
      {{- end -}}
      {{- $key := toJson $allowed -}}
      {{- range list .resource (include "picket.usualPlural" .) | compact -}}
        {{- $name := print . "." $rule.group -}}
        {{- if not (regexMatch $isOwn $name) -}}
          {{- if not (hasKey $byAllowed $key) -}}
            {{- $_ := set $byAllowed $key (merge (dict "names" list) $allowed $crd) -}}
            {{- $rules = append $rules (get $byAllowed $key) -}}
          {{- end -}}
          {{- $shared := get $byAllowed $key -}}
          {{- if not (has $name $shared.names) }}{{ $_ := set $shared "names" (append $shared.names $name) }}{{ end -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
  {{- toJson $rules -}}
{{- end }}
