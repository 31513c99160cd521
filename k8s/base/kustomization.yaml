apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - autoscaler.yaml
  - disruption-budget.yaml
images:
  # Point this at the image that you built and pushed.
  - name: segmint
    newName: segmint
    newTag: 0.2.0
