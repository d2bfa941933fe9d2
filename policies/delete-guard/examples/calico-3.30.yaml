# The built-in tiers of Calico 3.30 and 3.31, and their CRDs. With 3.32, change to the default rules.
rules:
  - group: projectcalico.org
    kind: Tier
    resource: tiers
    names: &tiers [default, adminnetworkpolicy, baselineadminnetworkpolicy]
  - group: crd.projectcalico.org
    kind: Tier
    resource: tiers
    names: *tiers
  # Deleting a CRD removes its objects without admission.
  - group: apiextensions.k8s.io
    kind: CustomResourceDefinition
    resource: customresourcedefinitions
    names: [tiers.projectcalico.org, tiers.crd.projectcalico.org]
    unlockAnnotation: picket/allow-delete
