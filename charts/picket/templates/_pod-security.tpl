{{/* The system namespaces, as a JSON list. Takes .Values.podSecurity. */}}
{{- define "picket.systemNamespaces" -}}
  {{- $namespaces := concat (.systemNamespaces | default list) (.extraSystemNamespaces | default list) -}}
  {{- $presets := .presetNamespaces | default dict -}}
  {{- range .presets -}}
    {{- if not (hasKey $presets .) -}}
      {{- fail (printf "podSecurity.presets: there is no preset %q; choose from %s" . (keys $presets | sortAlpha | join ", ")) -}}
    {{- end -}}
    {{- $namespaces = concat $namespaces (get $presets .) -}}
  {{- end -}}
  {{- toJson ($namespaces | default list) -}}
{{- end -}}

{{/* One pod-security policy. Takes a dict of root, name and values. */}}
{{- define "picket.podSecurity" -}}
  {{- $values := deepCopy .values -}}
  {{- $settings := $values.settings | default dict -}}
  {{- /* The module gets the system namespaces too: the audit scanner ignores match conditions. */ -}}
  {{- $exempt := $settings.exempt | default dict -}}
  {{- $system := include "picket.systemNamespaces" .root.Values.podSecurity | fromJsonArray -}}
  {{- $_ := set $exempt "namespaces" (concat $system ($exempt.namespaces | default list) | default list | uniq) -}}
  {{- $_ := set $values "settings" (set $settings "exempt" $exempt) -}}

  {{- $literals := list -}}
  {{- $globs := list -}}
  {{- range $exempt.namespaces -}}
    {{- if regexMatch "[*?]" . }}{{ $globs = append $globs . }}{{ else }}{{ $literals = append $literals . }}{{ end -}}
  {{- end -}}
  {{- $namespaces := include "picket.requirements" $values.namespaceSelector | fromJsonArray -}}
  {{- with $literals -}}
    {{- $namespaces = prepend $namespaces (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" .) -}}
  {{- end -}}

  {{- $isPod := `request.kind.group == "" && request.kind.kind == "Pod"` -}}
  {{- /* So that a pod can lose its finalizers, and be deleted, while the server is down. */ -}}
  {{- $conditions := dict "not-only-pod-metadata" (printf `!(%s && request.operation == "UPDATE" && object.spec == oldObject.spec)` $isPod) -}}
  {{- with $globs -}}
    {{- $matches := include "picket.cel.matches" (list "request.namespace" .) -}}
    {{- $_ := set $conditions "namespace-not-exempt" (printf "!(has(request.namespace) && %s)" $matches) -}}
  {{- end -}}
  {{- if or $exempt.users $exempt.groups -}}
    {{- $_ := set $conditions "requester-not-exempt" (print "!" (include "picket.cel.requester" (list $exempt.users $exempt.groups))) -}}
  {{- end -}}
  {{- with $exempt.runtimeClasses -}}
    {{- $matches := include "picket.cel.matches" (list "object.spec.runtimeClassName" .) -}}
    {{- $_ := set $conditions "runtime-class-not-exempt" (printf "!(%s && has(object.spec.runtimeClassName) && %s)" $isPod $matches) -}}
  {{- end -}}
  {{- if eq ($settings.level | default "") "privileged" -}}
    {{- $conditions = dict "privileged-allows-everything" "false" -}}
  {{- end -}}

  {{- /* The audit scanner gives up on a policy that has a subresource in a CREATE rule. */ -}}
  {{- $rules := list
        (dict "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "pods") "operations" (list "CREATE" "UPDATE"))
        (dict "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "pods/ephemeralcontainers") "operations" (list "UPDATE")) -}}
  {{- if ne ($settings.controllers | default "") "ignore" -}}
    {{- $tables := .root.Files.Get "files/tables.json" | fromJson -}}
    {{- $custom := include "picket.rules" (list $settings.workloads (list "CREATE" "UPDATE")) | fromJsonArray -}}
    {{- $rules = concat $rules $tables.controllerRules $custom -}}
  {{- end -}}

  {{- include "picket.policy" (dict
        "root" .root "name" .name "module" "pod-security" "values" $values
        "rules" $rules "namespaces" $namespaces "conditions" $conditions
        "auditable" true "category" "Pod Security" "severity" "high") -}}
{{- end -}}
