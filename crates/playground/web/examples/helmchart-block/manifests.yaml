# The operation is "delete". Choose "create" to see that a node that
# restarts cannot bring back a chart that Flux has taken over.
#
# Deleting this would make RKE2 uninstall the cluster's network.
apiVersion: helm.cattle.io/v1
kind: HelmChart
metadata:
  name: rke2-calico
  namespace: kube-system
spec:
  chart: rke2-calico
---
# With this annotation RKE2 leaves the chart alone, so it may go.
apiVersion: helm.cattle.io/v1
kind: HelmChart
metadata:
  name: metallb
  namespace: kube-system
  annotations:
    helmcharts.helm.cattle.io/unmanaged: "true"
spec:
  chart: metallb
---
apiVersion: helm.cattle.io/v1
kind: HelmChart
metadata:
  name: rke2-coredns
  namespace: kube-system
spec:
  chart: rke2-coredns
---
# This Job, which would do the uninstalling, may not be created.
apiVersion: batch/v1
kind: Job
metadata:
  name: helm-delete-rke2-calico
  namespace: kube-system
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: helm
          image: registry.example.com/klipper-helm:v0.9
          args: [delete]
