# kubectl apply -k k8s, after creating the Secret. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
# components:
#   - components/monitoring
#   - components/mysql-port
#   - components/network-policy
#   - components/tls
