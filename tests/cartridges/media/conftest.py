from tests.fakes.media import media, plex, radarr, sabnzbd, sabnzbd_server, sonarr  # noqa: F401
