# Istio with sidecars and without its CNI plugin: istio-init sets up iptables as root.
# The application and the istio-proxy sidecar, which has the same image, stay restricted.
exceptions:
  - control: capabilities
    images: &proxy [istio/proxyv2, gcr.io/istio-release/proxyv2] # add your mirror
    containers: [istio-init]
    appliesTo: [init]
    values: [NET_ADMIN, NET_RAW]
    reason: istio-init redirects the pod's traffic with iptables
  - control: runAsNonRoot
    images: *proxy
    containers: [istio-init]
    appliesTo: [init]
    values: [false]
    reason: iptables needs root
  - control: runAsUser
    images: *proxy
    containers: [istio-init]
    appliesTo: [init]
    reason: iptables needs root
