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

{{/*
The pod-security policies that are enabled, as a JSON list. Each has `values`, and a `suffix` for its
name. Takes .Values.podSecurity.
*/}}
{{- define "picket.podSecurity.all" -}}
  {{- $main := . -}}
  {{- $all := list (dict "suffix" "" "values" (omit . "additional")) -}}
  {{- range $name, $own := .additional -}}
    {{- if dig "enabled" true $own -}}
      {{- $values := pick $main "mode" "policyServer" "previousPolicyServer" "backgroundAudit" -}}
      {{- /* A failure policy was chosen for its mode, so it is inherited only with it. */ -}}
      {{- if not $own.mode }}{{ $_ := set $values "failurePolicy" $main.failurePolicy }}{{ end -}}
      {{- range $key, $value := $own }}{{ $_ := set $values $key $value }}{{ end -}}
      {{- $all = append $all (dict "suffix" (print "-" $name) "values" $values) -}}
    {{- end -}}
  {{- end -}}
  {{- .enabled | ternary $all list | toJson -}}
{{- end -}}

{{/* A policy of pod-security or pod-defaults. Takes the dict of "picket.policy", and adds the webhook. */}}
{{- define "picket.podPolicy" -}}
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

  {{- $level := $settings.level | default "restricted" -}}
  {{- $version := $settings.version | default "latest" -}}
  {{- $shortcuts := dict -}}
  {{- range get (.root.Files.Get "files/shortcuts.json" | fromJson) $level -}}
    {{- if or (eq $version "latest") (le (int .since) (trimPrefix "v1." $version | atoi)) }}{{ $shortcuts = .conditions }}{{ end -}}
  {{- end -}}
  {{- $tables := .root.Files.Get "files/tables.json" | fromJson -}}
  {{- if and .root.Values.podSecurity.sendCompliantPods (ne $level "privileged") -}}
    {{- $shortcuts = dict $tables.templateChanged.name $tables.templateChanged.expression -}}
  {{- end -}}

  {{- $conditions := dict -}}
  {{- with $globs -}}
    {{- $matches := include "picket.cel.matches" (list "request.namespace" .) -}}
    {{- $_ := set $conditions "namespace-not-exempt" (printf "!(has(request.namespace) && %s)" $matches) -}}
  {{- end -}}
  {{- if or $exempt.users $exempt.groups -}}
    {{- $_ := set $conditions "requester-not-exempt" (print "!" (include "picket.cel.requester" (list $exempt.users $exempt.groups))) -}}
  {{- end -}}
  {{- with $exempt.runtimeClasses -}}
    {{- $isPod := `request.kind.group == "" && request.kind.kind == "Pod"` -}}
    {{- $matches := include "picket.cel.matches" (list "object.spec.runtimeClassName" .) -}}
    {{- $_ := set $conditions "runtime-class-not-exempt" (printf "!(%s && has(object.spec.runtimeClassName) && %s)" $isPod $matches) -}}
  {{- end -}}

  {{- /* The spec of a Pod that exists cannot be changed. */ -}}
  {{- $operations := .mutating | default false | ternary (list "CREATE") (list "CREATE" "UPDATE") -}}
  {{- /* The audit scanner gives up on a policy that has a subresource in a CREATE rule. */ -}}
  {{- $rules := list
        (dict "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "pods") "operations" $operations)
        (dict "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "pods/ephemeralcontainers") "operations" (list "UPDATE")) -}}
  {{- if and (not .mutating) (ne ($settings.controllers | default "") "ignore") -}}
    {{- $custom := include "picket.rules" (list $settings.workloads (list "CREATE" "UPDATE")) | fromJsonArray -}}
    {{- $rules = concat $rules $tables.controllerRules $custom -}}
    {{- with $settings.workloads -}}
      {{- $_ := set $conditions "custom-template-changed" (include "picket.customTemplateChanged" .) -}}
    {{- end -}}
  {{- end -}}
  {{- $execs := "" -}}
  {{- if and (not .mutating) (ne $level "privileged") }}{{ $execs = include "picket.execGuard" (list .root $settings.exceptionSets) }}{{ end -}}
  {{- with $execs -}}
    {{- $rules = append $rules (dict "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "pods/attach" "pods/exec") "operations" (list "CONNECT")) -}}
    {{- $_ := set $conditions "exec-may-need-a-deployer" . -}}
  {{- end -}}
  {{- $conditions = eq $level "privileged" | ternary $shortcuts (merge $conditions $shortcuts) -}}

  {{- include "picket.packSets" (list $settings .mutating) -}}
  {{- $policy := dict "values" $values "rules" $rules "namespaces" $namespaces "conditions" $conditions "readsPods" $execs "category" "Pod Security" -}}
  {{- range $key, $value := omit . "values" }}{{ $_ := set $policy $key $value }}{{ end -}}
  {{- include "picket.policy" $policy -}}
{{- end -}}

{{/*
CEL that is false for an exec which needs no guard: one outside the namespaces of the sets that have
deployers, or by an administrator, or by a deployer of all sets there. Empty if no set has deployers.
Takes (list $ SETS).
*/}}
{{- define "picket.execGuard" -}}
  {{- /* Maps stand for sets of namespaces, since `uniq` takes quadratic time. */ -}}
  {{- $guarded := dict -}}
  {{- $all := dict -}}
  {{- range $set := last . -}}
    {{- with ($set | default dict).deployers -}}
      {{- $isNamed := include "picket.cel.requester" (list .users .groups) -}}
      {{- $namespaces := get $guarded $isNamed | default dict -}}
      {{- range $set.namespaces | empty | ternary $set.exceptions (list $set) -}}
        {{- range .namespaces | default (list "*") }}{{ $_ := set $namespaces . true }}{{ $_ := set $all . true }}{{ end -}}
      {{- end -}}
      {{- $_ := set $guarded $isNamed $namespaces -}}
    {{- end -}}
  {{- end -}}
  {{- if $guarded -}}
    {{- $tests := list -}}
    {{- range $isNamed, $namespaces := $guarded -}}
      {{- $tests = append $tests (printf "%s && !%s" (include "picket.cel.matches" (list "request.namespace" (keys $namespaces | sortAlpha))) $isNamed) -}}
    {{- end -}}
    {{- $format := `request.operation != "CONNECT" || %s && !%s` -}}
    {{- $isAdministrator := ((first .).Files.Get "files/tables.json" | fromJson).reservation.mayEditPolicies -}}
    {{- $condition := printf $format (include "picket.cel.any" $tests) $isAdministrator -}}
    {{- if gt (len $condition) 100000 -}}
      {{- /* The module still passes the named deployers, but no longer in an outage. */ -}}
      {{- $condition = printf $format (include "picket.cel.matches" (list "request.namespace" (keys $all | sortAlpha))) $isAdministrator -}}
    {{- end -}}
    {{- $condition -}}
  {{- end -}}
{{- end -}}

{{/* CEL that is false for an update that leaves a custom kind's templates alone. Takes the workloads. */}}
{{- define "picket.customTemplateChanged" -}}
  {{- $kinds := list -}}
  {{- $changed := list -}}
  {{- range . -}}
    {{- $differs := list -}}
    {{- range .templates -}}
      {{- $differs = append $differs (printf "%s != %s" (include "picket.foundAt" (list "object" .)) (include "picket.foundAt" (list "oldObject" .))) -}}
    {{- end -}}
    {{- $kinds = append $kinds (include "picket.cel.kind" .) -}}
    {{- $changed = append $changed (include "picket.cel.all" (list (last $kinds) (include "picket.cel.any" $differs))) -}}
  {{- end -}}
  request.operation != "UPDATE" || !{{ include "picket.cel.any" $kinds }} || {{ include "picket.cel.any" $changed -}}
{{- end -}}

{{/* A CEL list that holds what a route leads to before its first `*`, if anything. Takes (list OBJECT ROUTE). */}}
{{- define "picket.foundAt" -}}
  {{- $value := first . -}}
  {{- $steps := list -}}
  {{- range splitList "*" (last .) | first | splitList "." | compact -}}
    {{- $steps = append $steps (printf "type(%s) == map && %s in %s" $value (toJson .) $value) -}}
    {{- $value = printf "%s[%s]" $value (toJson .) -}}
  {{- end -}}
  ({{ include "picket.cel.all" $steps }} ? [{{ $value }}] : [])
{{- end -}}
