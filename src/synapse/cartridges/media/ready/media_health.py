# example: is plex up?
# example: is plex down?
# example: is radarr up?
# example: is radarr down?
# example: is sonarr up?
# example: is sonarr down?
# example: is sabnzbd up?
# example: is sabnzbd down?
# example: is the media server up?
# example: are the media services up?
# example: media status
def media_health() -> str:
    """Whether Plex, Radarr, Sonarr and SABnzbd are up."""
    return "\n".join(
        [f"- {s['service']} is {'up' if s['up'] else '**down**'}: {s['detail']}" for s in media_status()]
    )
