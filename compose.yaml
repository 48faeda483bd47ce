# One container on SQLite:  docker compose up --detach --build
name: synapse

services:
  synapse:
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
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data", "workspace:/workspace"]

volumes:
  data:
  workspace:
