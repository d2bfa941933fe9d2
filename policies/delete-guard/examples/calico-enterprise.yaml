# Calico Enterprise's built-in tiers, and their CRDs.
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
