apiVersion: v1
kind: Service
metadata:
  name: segmint
  labels:
    app.kubernetes.io/name: segmint
spec:
  selector:
    app.kubernetes.io/name: segmint
  ports:
    - name: http
      port: 8080
      targetPort: http
    - name: grpc
      port: 9090
      targetPort: grpc
      appProtocol: kubernetes.io/h2c
    - name: redis
      port: 6379
      targetPort: redis
      appProtocol: tcp
