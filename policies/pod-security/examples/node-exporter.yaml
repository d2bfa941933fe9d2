# Prometheus' node-exporter as kube-prometheus deploys it, with kube-rbac-proxy beside it.
exceptions:
  # Findings about the pod: both of its images must be listed.
  - control: hostNamespaces
    namespaces: &namespaces [monitoring]
    images: &pod [quay.io/prometheus/node-exporter, quay.io/brancz/kube-rbac-proxy]
    fields: [hostNetwork, hostPID]
    reason: it measures the node's network and processes
  - control: hostPathVolumes
    namespaces: *namespaces
    images: *pod
    values: [/, /proc, /sys]
    reason: it measures the node's file systems and kernel
  # With hostNetwork, the API server makes every container port a host port.
  - control: hostPorts
    namespaces: *namespaces
    images: *pod
    values: [9100]
    reason: Prometheus scrapes it on the node's address
  - control: capabilities
    namespaces: *namespaces
    images: [quay.io/prometheus/node-exporter]
    values: [SYS_TIME]
    reason: for the timex collector
  - control: seccompProfile
    namespaces: *namespaces
    images: [quay.io/prometheus/node-exporter]
    values: [null] # not set; Unconfined is still denied
    reason: kube-prometheus sets no profile on this container
