# The API server's defaults for each built-in kind, with those of the admission plugins that are on
# by default. A value is filled in where its key is absent. A key that ends in `?` is never added,
# and its defaults apply to its map, or to each item of its list, where the object has it.

Pod:
  status: {phase: Pending}
  spec:
    <<: &pod-spec
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
      containers?: &container
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        ports?: {protocol: TCP}
        env?: {valueFrom?: &field {fieldRef?: {apiVersion: v1}}}
        livenessProbe?: &probe
          <<: &handler {httpGet?: {path: /, scheme: HTTP}}
          failureThreshold: 3
          periodSeconds: 10
          successThreshold: 1
          timeoutSeconds: 1
        readinessProbe?: *probe
        startupProbe?: *probe
        lifecycle?: {postStart?: *handler, preStop?: *handler}
      initContainers?: *container
      volumes?:
        configMap?: {defaultMode: 0644}
        downwardAPI?: {defaultMode: 0644, items?: *field}
        hostPath?: {type: ""}
        projected?: {defaultMode: 0644, sources?: {serviceAccountToken?: {expirationSeconds: 3600}}}
        secret?: {defaultMode: 0644}
    enableServiceLinks: true
    preemptionPolicy: PreemptLowerPriority
    priority: 0
PodTemplate:
  template: &template {metadata: {}, spec: *pod-spec}
ReplicationController: &replicas
  spec: {replicas: 1, template: *template}
ReplicaSet: *replicas
Deployment:
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    strategy: {type: RollingUpdate}
    template: *template
DaemonSet:
  spec:
    revisionHistoryLimit: 10
    template: *template
    updateStrategy: {type: RollingUpdate}
StatefulSet:
  spec:
    persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
    podManagementPolicy: OrderedReady
    replicas: 1
    revisionHistoryLimit: 10
    template: *template
    updateStrategy: {type: RollingUpdate}
Job:
  spec:
    backoffLimit: 6
    completionMode: NonIndexed
    manualSelector: false
    parallelism: 1
    suspend: false
    template: *template
CronJob:
  spec:
    concurrencyPolicy: Allow
    failedJobsHistoryLimit: 1
    jobTemplate: {metadata: {}, spec: {template: *template}}
    successfulJobsHistoryLimit: 3
    suspend: false
ConfigMap: {}
Secret: {type: Opaque}
ServiceAccount: {}
Namespace:
  spec: {finalizers: [kubernetes]}
  status: {phase: Active}
Service:
  spec:
    ports?: {protocol: TCP}
    sessionAffinity: None
    type: ClusterIP
