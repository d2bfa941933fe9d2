# Calico Enterprise. For open-source Calico's tiers, `deleteGuard.enabled: true` is enough.
registry: registry.example.com/picket

podSecurity:
  extraSystemNamespaces: [calico-apiserver, tigera-*]

deleteGuard:
  enabled: true
  settings:
    rules:
      - group: projectcalico.org
        kind: Tier
        resource: tiers
        names: &tiers [default, adminnetworkpolicy, baselineadminnetworkpolicy]
      - group: crd.projectcalico.org
        kind: Tier
        resource: tiers
        names: *tiers
      - group: apiextensions.k8s.io
        kind: CustomResourceDefinition
        resource: customresourcedefinitions
        names: [tiers.projectcalico.org, tiers.crd.projectcalico.org]
        unlockAnnotation: picket/allow-delete
