apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: segmint
  labels:
    app.kubernetes.io/name: segmint
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: segmint
  policyTypes: [Ingress, Egress]
  ingress:
    # This namespace, and those labelled segmint-client=true. Label Prometheus's too.
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels:
              segmint-client: 'true'
      ports:
        - port: http
        - port: grpc
        - port: redis
        - port: mysql # with components/mysql-port
  egress:
    # DNS and the databases. Nodes never call each other. Add your database's port if it is not here.
    - ports:
        - { port: 53, protocol: UDP }
        - { port: 53, protocol: TCP }
        - port: 3306 # MySQL and MariaDB
        - port: 6033 # ProxySQL
        - port: 6446 # MySQL Router
        - port: 5432 # PostgreSQL
        - port: 6432 # PgBouncer
        - port: 1521 # Oracle
        - port: 1522 # Oracle Autonomous Database
        - port: 2484 # Oracle over TLS
