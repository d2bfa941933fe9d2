# Calico's node agent. A privileged container owns its node whatever else is forbidden, so what
# matters here is who gets that: these images, in this namespace.
#
# In protect mode, also keep this namespace away from the webhook, as the Helm chart does by default.
# policy-server needs the network, so the network must never wait for policy-server.
exceptions:
  - control: privileged
    namespaces: &namespaces [calico-system]
    images: &images [calico/*, quay.io/calico/*]
    reason: the CNI programs the node's network
  - control: hostNamespaces
    namespaces: *namespaces
    images: *images
    fields: [hostNetwork]
  - control: hostPorts
    namespaces: *namespaces
    images: *images
  - control: hostPathVolumes
    namespaces: *namespaces
    images: *images
  - control: hostProbesAndHostLifecycle
    namespaces: *namespaces
    images: *images
    values: [localhost]
  - control: allowPrivilegeEscalation
    namespaces: *namespaces
    images: *images
  - control: capabilities
    namespaces: *namespaces
    images: *images
    values: [null] # it need not drop ALL
  - control: runAsNonRoot
    namespaces: *namespaces
    images: *images
  - control: runAsUser
    namespaces: *namespaces
    images: *images
  - control: seccompProfile
    namespaces: *namespaces
    images: *images
    values: [null]
