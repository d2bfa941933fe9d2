rules:
  - group: projectcalico.org
    kind: Tier
    resource: tiers
    names: [default, kube-admin, kube-baseline]
  # Deleting a CRD removes its objects without admission.
  - group: apiextensions.k8s.io
    kind: CustomResourceDefinition
    resource: customresourcedefinitions
    names: [tiers.projectcalico.org]
    unlockAnnotation: picket/allow-delete
