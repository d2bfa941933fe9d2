# pod-security's settings: what they excuse is left alone.
level: restricted
version: latest
exceptionSets:
  backup:
    namespaces: [shop]
    images: [registry.example.com/backup]
    reason: its kernel calls are not in the default profile
    exceptions:
      - { control: seccompProfile }
