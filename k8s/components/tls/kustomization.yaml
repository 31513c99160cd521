# TLS on every port, from the Secret segmint-tls.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: deployment.yaml
  - path: service.yaml
  # Applies if components/monitoring is listed before this one.
  - target:
      kind: ServiceMonitor
    patch: |
      - op: add
        path: /spec/endpoints/0/scheme
        value: https
      - op: add
        path: /spec/endpoints/0/tlsConfig
        value: { serverName: segmint, ca: { secret: { name: segmint-tls, key: ca.crt } } }
