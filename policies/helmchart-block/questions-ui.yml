questions:
  - variable: names
    label: HelmChart names
    description: Patterns for the HelmCharts that Flux has taken over.
    group: Settings
    type: array[
    required: true
    default: [rke2-calico, rke2-calico-crd, metallb]
  - variable: blockUninstallJobs
    label: Block uninstall Jobs
    description: Also blocks the Job that RKE2 starts when such a HelmChart is deleted.
    group: Settings
    type: boolean
    default: true
