{{/*
Replaces the exception sets by one string, since policy-server copies every JSON node of the settings
for each request. Takes (list SETTINGS IS_FOR_DEFAULTS).
*/}}
{{- define "picket.packSets" -}}
  {{- with (first .).exceptionSets -}}
    {{- $text := include "picket.packedSets" (list . (last $)) -}}
    {{- $_ := set (first $) "exceptionSets" (hasSuffix "sets:" $text | ternary dict $text) -}}
  {{- end -}}
{{- end -}}

{{/* That string: a line for each distinct entry, and then one for each set. Takes (list SETS IS_FOR_DEFAULTS). */}}
{{- define "picket.packedSets" -}}
  {{- $filledIn := dict
        "allowPrivilegeEscalation" "securityContext.allowPrivilegeEscalation"
        "capabilities" "securityContext.capabilities.drop"
        "runAsNonRoot" "securityContext.runAsNonRoot"
        "seccompProfile" "securityContext.seccompProfile.type" -}}
  {{- $anchors := dict -}}
  {{- $lines := dict -}}
  exceptions:
  {{- range $name, $set := first . -}}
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
      {{- $aliases := list -}}
      {{- range $set.exceptions -}}
        {{- $json := toJson . -}}
        {{- if not (hasKey $anchors $json) -}}
          {{- $_ := set $anchors $json (printf "%s-%d" .control (len $anchors | add1)) -}}
          {{- printf "\n- &%s %s" (get $anchors $json) (include "picket.requoted" $json) -}}
        {{- end -}}
        {{- $aliases = append $aliases (print "*" (get $anchors $json)) -}}
      {{- end -}}
      {{- /* The namespaces come first, because the module reads no further if they are not the request's. */ -}}
      {{- $keys := "" -}}
      {{- range list (pick $set "namespaces") (omit $set "namespaces" "exceptions") | compact -}}
        {{- $keys = print $keys (toJson . | trimPrefix "{" | trimSuffix "}") "," -}}
      {{- end -}}
      {{- $_ := set $lines $name (printf `{%s"exceptions":[%s]}` $keys (join "," $aliases)) -}}
    {{- end -}}
  {{- end -}}
  {{- "\nsets:" -}}
  {{- range $name, $json := $lines }}{{ printf "\n  '%s': %s" $name (include "picket.requoted" $json) }}{{ end -}}
{{- end -}}

{{/* JSON with single quotes, which need no escapes in the settings, unless that would change a text in it. */}}
{{- define "picket.requoted" -}}
  {{- or (contains "'" .) (contains `\` .) | ternary . (replace `"` "'" .) -}}
{{- end -}}
