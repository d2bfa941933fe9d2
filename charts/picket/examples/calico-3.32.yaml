# Calico 3.32 and later. The default rules guard the tiers `default`, `kube-admin` and `kube-baseline`
# and their CRDs. docs/operating.md says how to unlock a CRD for Calico's datastore migration.
registry: registry.example.com/picket

podSecurity:
  extraSystemNamespaces: [calico-apiserver]

deleteGuard:
  enabled: true
