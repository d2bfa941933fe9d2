{{/*
One ClusterAdmissionPolicy. Takes a dict:
  root, name, module   the chart, the policy's name within the release, and its module
  values               mode, failurePolicy, policyServer, backgroundAudit and settings
  rules                webhook rules
  namespaces           requirements for the namespace selector
  conditions           CEL expressions by name; the policy is called when all of them hold
  mutating, auditable, category, severity
*/}}
{{- define "picket.policy" -}}
{{- $values := .values -}}
{{- $mode := $values.mode -}}
{{- $server := $values.policyServer | default .root.Values.policyServer -}}
{{- /* Kubewarden refuses to change a policy's server, or its mode to monitor. With both in the
       name, Helm replaces the policy instead of editing it. */ -}}
{{- $name := printf "%s-%s-%s" .root.Release.Name .name $mode -}}
{{- if ne $server "default" }}{{ $name = printf "%s-on-%s" $name $server }}{{ end -}}
{{- $settings := $values.settings | default dict | deepCopy -}}
{{- range concat ($settings.rules | default list) ($settings.workloads | default list) -}}
  {{- $_ := unset . "auditVersion" -}}
{{- end -}}
{{- include "picket.checkCluster" .root.Capabilities }}
---
apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "picket.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .module }}
  annotations:
    io.kubewarden.policy.category: {{ .category }}
    io.kubewarden.policy.severity: {{ .severity }}
spec:
  module: {{ print "registry://" (include "picket.reference" (list .root .module)) | quote }}
  policyServer: {{ quote $server }}
  mode: {{ $mode }}
  failurePolicy: {{ $values.failurePolicy | default (eq $mode "monitor" | ternary "Ignore" "Fail") }}
  timeoutSeconds: {{ .root.Values.timeoutSeconds }}
  mutating: {{ .mutating | default false }}
  backgroundAudit: {{ and (.auditable | default false) (dig "backgroundAudit" true $values) }}
  rules:
    {{- toYaml .rules | nindent 4 }}
  {{- with .namespaces }}
  namespaceSelector:
    matchExpressions:
      {{- toYaml . | nindent 6 }}
  {{- end }}
  {{- with .conditions }}
  matchConditions:
    {{- range $condition, $expression := . }}
    {{- if gt (len $expression) 100000 }}
      {{- fail (printf "The match condition of %s would exceed Kubernetes' limit of 100,000 characters. Use patterns in place of long lists, or split the rules between two releases." $name) }}
    {{- end }}
    - name: {{ $condition }}
      {{- include "picket.entry" (list "expression" $expression) | nindent 6 }}
    {{- end }}
  {{- end }}
  {{- include "picket.entry" (list "settings" $settings) | nindent 2 }}
{{- end -}}

{{/* Stops on a cluster that cannot run the policies. Takes .Capabilities. */}}
{{- define "picket.checkCluster" -}}
  {{- /* Only a cluster's own list holds kinds, so `helm template` works without one. */ -}}
  {{- if .APIVersions.Has "v1/Namespace" -}}
    {{- if not (.APIVersions.Has "policies.kubewarden.io/v1/ClusterAdmissionPolicy") -}}
      {{- fail "This cluster has no ClusterAdmissionPolicy CRD (policies.kubewarden.io/v1). Install Kubewarden first, as a release of its own, and then Picket." -}}
    {{- end -}}
    {{- if semverCompare "<1.28.0-0" .KubeVersion.Version -}}
      {{- fail "Picket needs Kubernetes 1.28 or later. Without match conditions, an outage of the policy server would block writes that the cluster needs." -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
