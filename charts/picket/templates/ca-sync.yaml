{{- if .Values.caSync.enabled }}
{{- $values := .Values.caSync }}
{{- $name := printf "%s-ca-sync" .Release.Name }}
{{- $settings := .Values.caHint.settings | default dict | toJson }}
{{- $image := $values.image }}
{{- if not $image }}{{ $image = include "picket.reference" (list . "picket-ca-sync") }}{{ end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "picket.caSync.labels" . | nindent 4 }}
data:
  settings.json: {{ include "picket.json" $settings }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "picket.caSync.labels" . | nindent 4 }}
spec:
  replicas: 1
  # Two controllers with different settings would undo each other's writes.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ quote .Release.Name }}
      app.kubernetes.io/component: ca-sync
  template:
    metadata:
      labels:
        {{- include "picket.caSync.labels" . | nindent 8 }}
      {{- /* Settings are read once, so new ones need a new pod. */}}
      {{- $annotations := merge (dict "picket/settings-sha256" (sha256sum $settings)) ($values.podAnnotations | default dict) }}
      {{- include "picket.entry" (list "annotations" $annotations) | nindent 6 }}
    spec:
      serviceAccountName: {{ quote $name }}
      enableServiceLinks: false
      # No UID: the image has a numeric user, and OpenShift assigns its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: ca-sync
          image: {{ quote $image }}
          args:
            - --settings=/etc/picket/settings.json
            - {{ print "--secret=" $values.secret | quote }}
            - {{ print "--key=" $values.key | quote }}
            - {{ print "--overlap=" ($values.overlap | default "0s") | quote }}
            {{- if $values.prune }}
            - --prune
            {{- end }}
            - {{ print "--log-level=" $values.logLevel | quote }}
            # The pod's own address suits IPv4 and IPv6 clusters alike.
            - --bind=$(POD_IP)
            - --port=8080
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          ports:
            - name: metrics
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources: {{ $values.resources | default dict | toJson }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: settings
              mountPath: /etc/picket
              readOnly: true
      volumes:
        - name: settings
          configMap:
            name: {{ quote $name }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- with get $values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
{{- end }}

{{- define "picket.caSync.labels" -}}
{{ include "picket.labels" . }}
app.kubernetes.io/component: ca-sync
{{- end }}
