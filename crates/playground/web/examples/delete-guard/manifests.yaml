# The operation is "delete", so these are the objects to be deleted.
apiVersion: projectcalico.org/v3
kind: Tier
metadata:
  name: default
---
apiVersion: projectcalico.org/v3
kind: Tier
metadata:
  name: experiments
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tiers.projectcalico.org
  annotations:
    # "true" unlocks it.
    picket/allow-delete: "false"
