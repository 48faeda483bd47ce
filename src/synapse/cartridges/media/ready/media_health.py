# example: is plex up?
# phrasing: is plex down?
# phrasing: is radarr up?
# phrasing: is radarr down?
# phrasing: is sonarr up?
# phrasing: is sonarr down?
# phrasing: is sabnzbd up?
# phrasing: is sabnzbd down?
# phrasing: media status
# phrasing: is the media server up?
# phrasing: are the media services up?
def media_health() -> str:
    """Whether Plex, Radarr, Sonarr and SABnzbd are up."""
    return "\n".join(
        [f"- {s['service']} is {'up' if s['up'] else '**down**'}: {s['detail']}" for s in media_status()]
    )
