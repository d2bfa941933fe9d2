# Kinds beyond the built-in ones that hold pod templates. Their Pods are judged in any case; this
# moves the denial to the moment when someone applies the object. The Helm chart needs `resource`.
workloads:
  - group: argoproj.io
    kind: Rollout
    resource: rollouts
    templates: [spec.template]
  - group: jobset.x-k8s.io
    kind: JobSet
    resource: jobsets
    templates: [spec.replicatedJobs.*.template.spec.template] # a list
  - group: kubeflow.org
    kind: PyTorchJob
    resource: pytorchjobs
    templates: [spec.pytorchReplicaSpecs.*.template] # a map
