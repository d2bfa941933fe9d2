{{/* Where an artifact is, by digest or else by tag. Takes (list $ NAME). */}}
{{- define "picket.reference" -}}
  {{- $root := first . -}}
  {{- $name := last . -}}
  {{- $registry := required "Set registry to where `make publish` pushed Picket: --set registry=registry.example.com/picket" $root.Values.registry -}}
  {{- $registry | trimPrefix "registry://" | trimPrefix "oci://" | trimSuffix "/" }}/{{ $name -}}
  {{- with get ($root.Values.digests | default dict) $name -}}
    @{{ . }}
  {{- else -}}
    :{{ $root.Values.tag | default (print "v" $root.Chart.AppVersion) }}
  {{- end -}}
{{- end -}}

{{- define "picket.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* A label selector as a JSON list of requirements, because Kubewarden discards matchLabels. */}}
{{- define "picket.requirements" -}}
  {{- $selector := . | default dict -}}
  {{- $requirements := list -}}
  {{- range $key, $value := $selector.matchLabels -}}
    {{- $requirements = append $requirements (dict "key" $key "operator" "In" "values" (list $value)) -}}
  {{- end -}}
  {{- range $selector.matchExpressions -}}
    {{- $requirements = append $requirements (ternary (omit . "values") . (empty .values)) -}}
  {{- end -}}
  {{- toJson $requirements -}}
{{- end -}}

{{/*
A JSON list of webhook rules for the entries of `rules` or `workloads`. Takes (list ENTRIES OPERATIONS).
The webhook gets every version; the audit scanner skips such a rule, so it needs one of its own.
*/}}
{{- define "picket.rules" -}}
  {{- $operations := last . -}}
  {{- $rules := list -}}
  {{- range first . -}}
    {{- $group := ternary "*" .group (regexMatch "[*?]" .group) -}}
    {{- $kinds := dict "apiGroups" (list $group) "resources" (list .resource) -}}
    {{- $rules = append $rules (merge (dict "apiVersions" (list "*") "operations" $operations) $kinds) -}}
    {{- with .auditVersion -}}
      {{- $rules = append $rules (merge (dict "apiVersions" (list .) "operations" (list "CREATE")) $kinds) -}}
    {{- end -}}
  {{- end -}}
  {{- $rules | uniq | toJson -}}
{{- end -}}
