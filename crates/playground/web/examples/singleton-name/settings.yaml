rules:
  - group: operator.openshift.io
    kind: MachineConfiguration
    resource: machineconfigurations
    name: cluster
