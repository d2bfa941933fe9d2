# Calico Enterprise, with the tiers `adminnetworkpolicy` and `baselineadminnetworkpolicy`.
# Compare the names with `kubectl get tiers`. Open-source Calico has examples by version.
registry: registry.example.com/picket

podSecurity:
  extraSystemNamespaces: [calico-apiserver, tigera-*]

deleteGuard:
  enabled: true
  settings:
    # The chart adds a rule for the CRDs of these kinds.
    rules:
      - group: projectcalico.org
        kind: Tier
        resource: tiers
        names: &tiers [default, adminnetworkpolicy, baselineadminnetworkpolicy]
      - group: crd.projectcalico.org
        kind: Tier
        resource: tiers
        names: *tiers
