# This policy changes objects, and denies none.
apiVersion: v1
kind: Namespace
metadata:
  name: edge-1
  labels:
    sylva-project.org/workload-cluster: edge-1
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: cluster
  namespace: edge-1
spec:
  interval: 30m
  chartRef: { kind: OCIRepository, name: cluster }
