# The Discord bot. Fill in .env as in docs/media.md, then:
#   docker compose --file compose.media.yaml up --detach --build
# With `--profile stack`, Plex, Radarr, Sonarr and SABnzbd run beside it.
name: synapse-media

x-service: &service
  profiles: [stack]
  restart: unless-stopped
  environment: &user
    PUID: ${PUID:-1000}
    PGID: ${PGID:-1000}
    TZ: ${TZ:-UTC}

services:
  bot:
    build:
      context: .
      args:
        EXTRAS: media
    command: [discord]
    init: true
    restart: unless-stopped
    # Longer than SYNAPSE_SHUTDOWN_TIMEOUT, so that a write under way can finish.
    stop_grace_period: 30s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    env_file: [.env]
    # The bot listens on no port.
    healthcheck:
      disable: true
    # For services that run on this machine, outside Docker.
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes: ["data:/data"]

  # All four see one folder at the same path, so that an import is a rename and not a copy.
  plex:
    <<: *service
    image: lscr.io/linuxserver/plex:latest
    environment:
      <<: *user
      VERSION: docker
      PLEX_CLAIM: ${PLEX_CLAIM:-}
    ports: ["32400:32400"]
    volumes: ["plex:/config", "${MEDIA_FOLDER:-~/media}:/media"]

  radarr:
    <<: *service
    image: lscr.io/linuxserver/radarr:latest
    ports: ["127.0.0.1:7878:7878"]
    volumes: ["radarr:/config", "${MEDIA_FOLDER:-~/media}:/media"]

  sonarr:
    <<: *service
    image: lscr.io/linuxserver/sonarr:latest
    ports: ["127.0.0.1:8989:8989"]
    volumes: ["sonarr:/config", "${MEDIA_FOLDER:-~/media}:/media"]

  sabnzbd:
    <<: *service
    image: lscr.io/linuxserver/sabnzbd:latest
    # SABnzbd answers only to names on its whitelist, which starts with its own hostname.
    hostname: sabnzbd
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["sabnzbd:/config", "${MEDIA_FOLDER:-~/media}:/media"]

volumes:
  data:
  plex:
  radarr:
  sonarr:
  sabnzbd:
