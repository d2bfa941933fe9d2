{{/*
Pieces of CEL. Each can be an operand of `!`, `&&` and `||` as it stands. Users' text enters only
through toJson, whose strings are CEL literals too.
*/}}

{{/* All of a list of expressions. */}}
{{- define "picket.cel.all" -}}
  ({{ join " && " . | default "true" }})
{{- end -}}

{{/* Any of a list of expressions. */}}
{{- define "picket.cel.any" -}}
  ({{ join " || " . | default "false" }})
{{- end -}}

{{/* Whether a string matches one of the globs. Takes (list EXPRESSION PATTERNS). */}}
{{- define "picket.cel.matches" -}}
  {{- $subject := first . -}}
  {{- $literals := list -}}
  {{- $globs := list -}}
  {{- range last . -}}
    {{- if regexMatch "[*?]" . -}}
      {{- $globs = append $globs . -}}
    {{- else -}}
      {{- $literals = append $literals . -}}
    {{- end -}}
  {{- end -}}
  {{- $tests := list -}}
  {{- with $literals -}}
    {{- $tests = append $tests (printf "%s in %s" $subject (toJson .)) -}}
  {{- end -}}
  {{- with $globs -}}
    {{- $tests = append $tests (printf "%s.matches(%s)" $subject (include "picket.regex" . | toJson)) -}}
  {{- end -}}
  {{- include "picket.cel.any" $tests -}}
{{- end -}}

{{/* Whether the request is about the group and kind of a rule. */}}
{{- define "picket.cel.kind" -}}
  {{- include "picket.cel.all" (list
        (include "picket.cel.matches" (list "request.kind.group" (list .group)))
        (include "picket.cel.matches" (list "request.kind.kind" (list .kind)))) -}}
{{- end -}}

{{/* An object's name. Not request.name, which a collection delete and generateName leave out. */}}
{{- define "picket.cel.name" -}}
  (has({{ . }}.metadata.name) ? {{ . }}.metadata.name : "")
{{- end -}}

{{/* An object's namespace, or else the request's. */}}
{{- define "picket.cel.namespace" -}}
  (has({{ . }}.metadata.namespace) ? {{ . }}.metadata.namespace : {{ include "picket.cel.requestNamespace" . }})
{{- end -}}

{{- define "picket.cel.requestNamespace" -}}
  (has(request.namespace) ? request.namespace : "")
{{- end -}}

{{/* Whether labels or annotations hold a key, with one of the values if any are given.
     Takes (list MAP KEY VALUES). */}}
{{- define "picket.cel.entry" -}}
  {{- $map := first . -}}
  {{- $key := index . 1 | toJson -}}
  (has({{ $map }}) && {{ $key }} in {{ $map }}
  {{- with last . }} && {{ $map }}[{{ $key }}] in {{ toJson . }}{{ end -}}
  )
{{- end -}}

{{/* Whether a label selector picks an object. Takes (list OBJECT SELECTOR). */}}
{{- define "picket.cel.selected" -}}
  {{- $labels := printf "%s.metadata.labels" (first .) -}}
  {{- $tests := list -}}
  {{- range include "picket.requirements" (last .) | fromJsonArray -}}
    {{- $not := has .operator (list "NotIn" "DoesNotExist") | ternary "!" "" -}}
    {{- $tests = append $tests (print $not (include "picket.cel.entry" (list $labels .key .values))) -}}
  {{- end -}}
  {{- include "picket.cel.all" $tests -}}
{{- end -}}

{{/* Whether the requester matches one of the patterns. Takes (list USERS GROUPS). */}}
{{- define "picket.cel.requester" -}}
  {{- $tests := list -}}
  {{- with first . -}}
    {{- $matches := include "picket.cel.matches" (list "request.userInfo.username" .) -}}
    {{- $tests = append $tests (printf "has(request.userInfo.username) && %s" $matches) -}}
  {{- end -}}
  {{- with last . -}}
    {{- $matches := include "picket.cel.matches" (list "group" .) -}}
    {{- $tests = append $tests (printf "has(request.userInfo.groups) && request.userInfo.groups.exists(group, %s)" $matches) -}}
  {{- end -}}
  {{- include "picket.cel.any" $tests -}}
{{- end -}}
