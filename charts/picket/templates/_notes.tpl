{{/*
Entries of `rules` and `workloads` that may be mistyped, one to a line. None is an error: a plural can
be irregular, and a CRD can come later. Takes the chart.
*/}}
{{- define "picket.doubtfulKinds" -}}
  {{- $served := .Capabilities.APIVersions -}}
  {{- range $key, $policy := pick .Values "podSecurity" "singletonName" "deleteGuard" -}}
    {{- $entries := list -}}
    {{- range append (values (.additional | default dict)) . -}}
      {{- if and $policy.enabled (dig "enabled" true .) -}}
        {{- $entries = concat $entries ((.settings).rules | default (.settings).workloads | default list) -}}
      {{- end -}}
    {{- end -}}
    {{- range $entry := $entries -}}
      {{- with include "picket.usualPlural" . -}}
        {{- printf "\n  %s: %s is usually %s, not %s. The webhook covers both." $key $entry.kind . $entry.resource -}}
      {{- end -}}
      {{- $isServed := regexMatch "[*?]" (print .group .kind) -}}
      {{- $prefix := empty .group | ternary "v1" .group -}}
      {{- range $served -}}
        {{- if and (hasSuffix (print "/" $entry.kind) .) (hasPrefix (print $prefix "/") .) }}{{ $isServed = true }}{{ end -}}
      {{- end -}}
      {{- if not $isServed }}{{ printf "\n  %s: this cluster serves no %s in the group %q." $key .kind .group }}{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
