# The MySQL port and the data routes, for the shard file in the Secret segmint-shards.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: deployment.yaml
  - path: service.yaml
