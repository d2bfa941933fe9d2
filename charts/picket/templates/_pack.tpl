{{/*
Replaces each exception set by its JSON, since policy-server copies every JSON node of the settings
for each request. The namespaces come first, because the module reads no further if they are not the
request's. Takes (list SETS IS_FOR_DEFAULTS).
*/}}
{{- define "picket.packSets" -}}
  {{- $sets := (first .).exceptionSets | default dict -}}
  {{- $filledIn := dict
        "allowPrivilegeEscalation" "securityContext.allowPrivilegeEscalation"
        "capabilities" "securityContext.capabilities.drop"
        "runAsNonRoot" "securityContext.runAsNonRoot"
        "seccompProfile" "securityContext.seccompProfile.type" -}}
  {{- range $name := keys $sets -}}
    {{- $set := get $sets $name -}}
    {{- $isUsed := kindIs "map" $set -}}
    {{- if and $isUsed (last $) -}}
      {{- $entries := list -}}
      {{- /* pod-defaults asks only which of its fields a container may leave unset, whoever sends the pod. */ -}}
      {{- range $set.exceptions -}}
        {{- $field := get $filledIn .control -}}
        {{- $isCovered := not .fields -}}
        {{- range .fields }}{{ $isCovered = or $isCovered (hasPrefix . $field) }}{{ end -}}
        {{- if and $field $isCovered (or (not .values) (has nil .values)) -}}
          {{- $entries = append $entries (omit . "fields" "values" "reason") -}}
        {{- end -}}
      {{- end -}}
      {{- $set = set (pick $set "namespaces" "images" "containers") "exceptions" $entries -}}
      {{- $isUsed = $entries -}}
    {{- end -}}
    {{- if $isUsed -}}
      {{- $parts := list -}}
      {{- range list (pick $set "namespaces") (omit $set "namespaces") | compact -}}
        {{- $parts = append $parts (toJson . | trimPrefix "{" | trimSuffix "}") -}}
      {{- end -}}
      {{- $_ := set $sets $name (printf "{%s}" (join "," $parts)) -}}
    {{- else -}}
      {{- $_ := unset $sets $name -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
