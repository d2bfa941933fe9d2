# A node that restarts brings back the chart that Flux has taken over.
apiVersion: helm.cattle.io/v1
kind: HelmChart
metadata:
  name: rke2-calico
  namespace: kube-system
spec:
  chart: rke2-calico
---
apiVersion: helm.cattle.io/v1
kind: HelmChart
metadata:
  name: rke2-coredns
  namespace: kube-system
spec:
  chart: rke2-coredns
---
# This Job would uninstall the cluster's network.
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
