# Two nodes on MySQL, with Prometheus. See docs/docker.md.
x-node: &node
  build: .
  environment:
    SEGMINT_DATABASE_URL: mysql://segmint:${DB_PASSWORD:?set it to letters and digits}@mysql/segmint
    SEGMINT_ADMIN_TOKEN: ${SEGMINT_ADMIN_TOKEN:?set it to a long random string}
    SEGMINT_GRPC_PORT: '9090'
    SEGMINT_REDIS_PORT: '6379'
  depends_on:
    mysql:
      condition: service_healthy
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:8080/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 10s
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 30s

services:
  node-a:
    <<: *node
    ports: ['127.0.0.1:8081:8080', '127.0.0.1:9091:9090', '127.0.0.1:6381:6379']

  node-b:
    <<: *node
    ports: ['127.0.0.1:8082:8080', '127.0.0.1:9092:9090', '127.0.0.1:6382:6379']

  mysql:
    image: mysql:8.4
    environment:
      MYSQL_DATABASE: segmint
      MYSQL_USER: segmint
      MYSQL_PASSWORD: ${DB_PASSWORD:?set it to letters and digits}
      MYSQL_RANDOM_ROOT_PASSWORD: '1'
    healthcheck:
      # Over TCP, because the image first runs a server on its socket alone, to create the account.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 2s
      retries: 60
    restart: unless-stopped
    volumes: ['store:/var/lib/mysql']

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ['127.0.0.1:9090:9090']
    restart: unless-stopped
    volumes: ['./monitoring:/etc/prometheus:ro']

volumes:
  store:
