from tests.fakes.media import check, media, plex, radarr, sonarr  # noqa: F401
from tests.fakes.runtimes import webhook  # noqa: F401
