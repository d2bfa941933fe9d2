# Fix a finding here, or add an exception for it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  namespace: shop
spec:
  selector:
    matchLabels: { app: storefront }
  template:
    metadata:
      labels: { app: storefront }
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: mesh-init
          image: registry.example.com/mesh/proxy:1.4
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              add: [NET_ADMIN, NET_RAW]
              drop: [ALL]
      containers:
        - name: web
          image: registry.example.com/shop/web:2.1
          securityContext:
            allowPrivilegeEscalation: true
