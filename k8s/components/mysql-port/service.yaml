apiVersion: v1
kind: Service
metadata:
  name: segmint
spec:
  ports:
    - name: mysql
      port: 3307
      targetPort: mysql
      appProtocol: tcp
