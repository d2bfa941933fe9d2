# A Sylva management cluster on RKE2, after Flux has taken over Calico and MetalLB.
registry: registry.example.com/picket

podSecurity:
  presets: [rke2]
  extraSystemNamespaces: [metallb-system, longhorn-system]

# Only once the cluster is up: a new one gets its network from these very HelmCharts.
helmchartBlock:
  enabled: true

caHint:
  enabled: true
  settings:
    helmReleases: [cluster]

caSync:
  enabled: true
