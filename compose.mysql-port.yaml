# Adds the MySQL port to compose.yaml's nodes, for ./shards.yaml. See docs/docker.md.
x-node: &node
  environment:
    SEGMINT_SHARD_FILE: /etc/segmint/shards.yaml
    SEGMINT_MYSQL_PORT: '3307'
    DB_PASSWORD: ${DB_PASSWORD}
  # The second is for the rows of cursors.
  volumes: ['./shards.yaml:/etc/segmint/shards.yaml:ro', /tmp]

services:
  node-a:
    <<: *node
    ports: ['127.0.0.1:3307:3307']

  node-b:
    <<: *node
    ports: ['127.0.0.1:3308:3307']
