# Calico's node agent. A privileged container owns its node whatever else is forbidden, so what
# matters here is who gets that: these images, in this namespace.
#
# In protect mode, also keep this namespace away from the webhook, as the Helm chart does by default.
# policy-server needs the network, so the network must never wait for policy-server.
exceptions:
  - &calico
    control: privileged
    namespaces: [calico-system]
    images: [calico/*, quay.io/calico/*]
    reason: the CNI programs the node's network
  - {<<: *calico, control: hostNamespaces, fields: [hostNetwork]}
  - {<<: *calico, control: hostPorts}
  - {<<: *calico, control: hostPathVolumes}
  - {<<: *calico, control: hostProbesAndHostLifecycle, values: [localhost]}
  - {<<: *calico, control: allowPrivilegeEscalation}
  - {<<: *calico, control: capabilities, values: [null]} # it need not drop ALL
  - {<<: *calico, control: runAsNonRoot}
  - {<<: *calico, control: runAsUser}
  - {<<: *calico, control: seccompProfile, values: [null]}
