namespaceSelector:
  matchExpressions:
    - { key: sylva-project.org/workload-cluster, operator: Exists }
configMap: add-mgmt-ca-cm
# These get a valuesFrom entry for that ConfigMap.
helmReleases: [cluster]
