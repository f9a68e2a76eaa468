# The four parts on PostgreSQL and ClickHouse. docs/operations.md shows how to make the secrets.
name: tracewatch

x-part: &part
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  mem_limit: 2g

x-addresses: &addresses
  TRACEWATCH_MONITORS_ADDRESS: monitors:50051
  TRACEWATCH_ANALYTICS_ADDRESS: analytics:50052
  TRACEWATCH_LEARNING_ADDRESS: learning:50053

x-service-settings: &service-settings
  <<: *addresses
  TRACEWATCH_SERVICE_KEY: ${TRACEWATCH_SERVICE_KEY:?set it in deploy/.env}
  TRACEWATCH_DATABASE_URL: postgresql://tracewatch:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres:5432/tracewatch

x-health: &health
  interval: 5s
  timeout: 5s
  start_period: 2m

services:
  gateway:
    <<: *part
    command: [serve, gateway]
    environment: *addresses
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8080))"]
    depends_on:
      monitors: { condition: service_healthy }
      analytics: { condition: service_healthy }
      learning: { condition: service_healthy }

  monitors:
    <<: *part
    command: [serve, monitors]
    environment:
      <<: *service-settings
      TRACEWATCH_ADMIN_KEY: ${TRACEWATCH_ADMIN_KEY:?set it in deploy/.env}
    ports: ["127.0.0.1:50051:50051"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 50051))"]
    depends_on:
      postgres: { condition: service_healthy }

  analytics:
    <<: *part
    command: [serve, analytics]
    environment:
      <<: *service-settings
      TRACEWATCH_CLICKHOUSE_URL: http://tracewatch:${CLICKHOUSE_PASSWORD:?set it in deploy/.env}@clickhouse:8123/tracewatch
    ports: ["127.0.0.1:50052:50052"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 50052))"]
    depends_on:
      postgres: { condition: service_healthy }
      clickhouse: { condition: service_healthy }

  learning:
    <<: *part
    command: [serve, learning]
    environment: *service-settings
    ports: ["127.0.0.1:50053:50053"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 50053))"]
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:15
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_DB: tracewatch
      POSTGRES_USER: tracewatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      # Over TCP, which the server that sets up the volume does not listen on.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tracewatch]

  clickhouse:
    # The version of the embedded engine.
    image: clickhouse/clickhouse-server:26.12
    restart: unless-stopped
    ulimits: { nofile: 262144 }
    environment:
      CLICKHOUSE_DB: tracewatch
      CLICKHOUSE_USER: tracewatch
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?set it in deploy/.env}
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./clickhouse.xml:/etc/clickhouse-server/config.d/tracewatch.xml:ro
    healthcheck:
      <<: *health
      # By its name, since the server that sets up the volume listens only on loopback.
      test: [CMD, wget, --quiet, --output-document, /dev/null, "http://clickhouse:8123/ping"]

volumes:
  postgres:
  clickhouse:
