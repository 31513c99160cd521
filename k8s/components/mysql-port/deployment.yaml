apiVersion: apps/v1
kind: Deployment
metadata:
  name: segmint
spec:
  template:
    spec:
      securityContext:
        fsGroup: 1000
      volumes:
        - name: shards
          secret:
            secretName: segmint-shards
            defaultMode: 288 # 0440
        # For the rows of cursors.
        - name: tmp
          emptyDir: {}
      containers:
        - name: segmint
          env:
            - name: SEGMINT_SHARD_FILE
              value: /etc/segmint/shards/shards.yaml
            - name: SEGMINT_MYSQL_PORT
              value: '3307'
          ports:
            - name: mysql
              containerPort: 3307
          volumeMounts:
            - name: shards
              mountPath: /etc/segmint/shards
              readOnly: true
            - name: tmp
              mountPath: /tmp
