apiVersion: apps/v1
kind: Deployment
metadata:
  name: segmint
  labels:
    app.kubernetes.io/name: segmint
spec:
  # No `replicas`: the autoscaler owns it, and each apply would set it back.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: segmint
  template:
    metadata:
      labels:
        app.kubernetes.io/name: segmint
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # SEGMINT_DRAIN_SECONDS, 15 for requests under way, and time to leave the registry.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: segmint
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: segmint
      containers:
        - name: segmint
          image: segmint
          command: [node, dist/cli/main.js, serve]
          env:
            - name: SEGMINT_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: segmint
                  key: database-url
            - name: SEGMINT_ADMIN_TOKEN
              valueFrom:
                secretKeyRef:
                  name: segmint
                  key: admin-token
            - name: SEGMINT_EMBEDDED_STORE
              value: 'false'
            - name: SEGMINT_HOST
              value: 0.0.0.0
            - name: SEGMINT_PORT
              value: '8080'
            - name: SEGMINT_GRPC_PORT
              value: '9090'
            - name: SEGMINT_REDIS_PORT
              value: '6379'
            # After SIGTERM the node serves on, unready, while load balancers learn that it is going.
            - name: SEGMINT_DRAIN_SECONDS
              value: '10'
          ports:
            - name: http
              containerPort: 8080
            - name: grpc
              containerPort: 9090
            - name: redis
              containerPort: 6379
          # No probe looks at the database: during an outage a node serves the IDs that it holds.
          startupProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # No CPU limit: a node uses about one core at most, and throttling would only add latency.
          resources:
            requests:
              cpu: 500m
              memory: 192Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
