from tests.fakes.media import check, media, plex, radarr, radarr_4k, sabnzbd, sabnzbd_server, sonarr  # noqa: F401
