# Calico 3.30 and 3.31. The default rules do not suit them, because their built-in tiers have other
# names. Change to calico-3.32.yaml when you upgrade, since 3.32 lets you delete the two old tiers.
registry: registry.example.com/picket

podSecurity:
  extraSystemNamespaces: [calico-apiserver]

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
