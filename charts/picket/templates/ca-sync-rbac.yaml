{{- /*
Every rule on Secrets and ConfigMaps names its one object. That holds for `list` and `watch`, which
then need a metadata.name field selector, and for `create`, which then works only by server-side apply.
*/}}
{{- if .Values.caSync.enabled }}
{{- $account := printf "%s-ca-sync" .Release.Name }}
{{- /* Roles outside the release's namespace carry it, so that two releases can share a name. */}}
{{- $shared := printf "%s:%s" .Release.Namespace $account }}
{{- $secret := splitList "/" .Values.caSync.secret }}
{{- $copy := (.Values.caHint.settings | default dict).configMap | default "add-mgmt-ca-cm" }}
{{- $roles := list
      (dict "name" $shared "rules" (list
        (dict "resources" (list "namespaces") "verbs" (list "list" "watch"))
        (dict "resources" (list "configmaps") "resourceNames" (list $copy) "verbs" (list "list" "watch" "create" "patch" "delete"))))
      (dict "name" (print $shared ":source") "namespace" (first $secret) "rules" (list
        (dict "resources" (list "secrets") "resourceNames" (rest $secret) "verbs" (list "list" "watch"))))
      (dict "name" (print $account ":history") "namespace" .Release.Namespace "rules" (list
        (dict "resources" (list "configmaps") "resourceNames" (list (print $copy "-history")) "verbs" (list "get" "list" "watch" "create" "patch")))) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $account }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "picket.caSync.labels" . | nindent 4 }}
{{- range $roles }}
{{- $kind := hasKey . "namespace" | ternary "Role" "ClusterRole" }}
{{- $metadata := merge (omit . "rules") (dict "labels" (include "picket.caSync.labels" $ | fromYaml)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- range .rules }}
  - apiGroups: [""]
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote .name }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $account }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
{{- end }}
