apiVersion: v1
kind: Service
metadata:
  name: segmint
spec:
  ports:
    - port: 8080
      appProtocol: https
    - port: 9090
      appProtocol: tls
    - port: 6379
      appProtocol: tls
