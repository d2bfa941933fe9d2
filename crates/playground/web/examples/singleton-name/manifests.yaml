# The operator would silently ignore this one.
apiVersion: operator.openshift.io/v1
kind: MachineConfiguration
metadata:
  name: my-settings
spec:
  managementState: Managed
---
apiVersion: operator.openshift.io/v1
kind: MachineConfiguration
metadata:
  name: cluster
spec:
  managementState: Managed
