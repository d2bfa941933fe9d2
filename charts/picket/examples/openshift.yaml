# OpenShift, whose Machine Config Operator reads only the MachineConfiguration named "cluster".
registry: registry.example.com/picket

podSecurity:
  presets: [openshift]
  settings:
    # OpenShift fills in the security context of pods, not of their templates.
    controllers: ignore

singletonName:
  enabled: true
