{{- /*
pod-security never judges the system namespaces, so whoever could create one that does not exist yet
could run anything in it. This policy runs inside the API server, so a cluster can still boot.
*/}}
{{- $values := .Values.podSecurity }}
{{- if and $values.enabled (dig "reserveSystemNamespaces" true $values) }}
{{- with include "picket.systemNamespaces" $values | fromJsonArray }}
{{- $name := print $.Release.Name "-system-namespaces" }}
{{- $table := ($.Files.Get "files/tables.json" | fromJson).reservation }}
{{- $accounts := list }}
{{- range . }}{{ $accounts = append $accounts (printf "system:serviceaccount:%s:*" .) }}{{ end }}
{{- $isSystem := printf "(has(request.userInfo.username) && %s)" (include "picket.cel.matches" (list "request.userInfo.username" $accounts)) }}
{{- $actions := "[Warn, Audit]" }}
{{- range include "picket.podSecurity.all" $values | fromJsonArray }}
  {{- if eq .values.mode "protect" }}{{ $actions = "[Deny]" }}{{ end }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "picket.labels" $ | nindent 4 }}
  annotations:
    picket/reserved-namespaces: {{ join "," . | quote }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE]}
  matchConditions:
    - name: reserved-name
      {{- include "picket.entry" (list "expression" (include "picket.cel.matches" (list (include "picket.cel.name" "object") .))) | nindent 6 }}
  validations:
    - reason: Forbidden
      message: {{ quote $table.message }}
      {{- include "picket.entry" (list "expression" (printf "%s || %s" $isSystem $table.mayEditPolicies)) | nindent 6 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "picket.labels" $ | nindent 4 }}
spec:
  policyName: {{ quote $name }}
  validationActions: {{ $actions }}
{{- end }}
{{- end }}
