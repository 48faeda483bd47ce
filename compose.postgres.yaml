# An API, two workers, Postgres and Redis. Put POSTGRES_PASSWORD in .env, then:
#   docker compose --file compose.postgres.yaml up --detach --build
name: synapse-postgres

x-synapse: &synapse
  build: .
  init: true
  restart: unless-stopped
  # Longer than SYNAPSE_SHUTDOWN_TIMEOUT, so that a write under way can finish.
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  environment:
    SYNAPSE_DATABASE_URL: postgresql://synapse@postgres/synapse
    # Apart from the URL, where some characters would need escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}
    REDIS_ENABLED: "true"
    REDIS_URL: redis://redis:6379/0
  # With the image's one host name and these volumes, any worker can take any run.
  volumes: ["data:/data", "workspace:/workspace"]
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_started

services:
  api:
    <<: *synapse
    command: [serve, --host, 0.0.0.0, --api-only]
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *synapse
    command: [worker, --bind, 0.0.0.0, --port, "8000"]
    deploy:
      replicas: 2

  postgres:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    environment:
      POSTGRES_USER: synapse
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP: the server that runs during the first set-up listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, synapse]
      interval: 2s
      retries: 30

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]

volumes:
  data:
  postgres:
  workspace:
