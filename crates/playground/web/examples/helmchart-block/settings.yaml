# The charts that Flux manages now.
names: [rke2-calico, rke2-calico-crd, metallb]
blockUninstallJobs: true
