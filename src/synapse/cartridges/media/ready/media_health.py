# example: is plex up?
# phrasing: is plex down?
# phrasing: is plex working
# phrasing: is plex broken
# phrasing: plex status
# phrasing: media status
# phrasing: is the media server up?
# phrasing: are the media services up?
# phrasing: is the media server down
# terms: plex, radarr, sonarr, sabnzbd, media server, media services
# terms: up, down, working, broken, online, offline, alive, ok, running, healthy, reachable, responding, status
# harmless: server, again, back
# unlike: what's up on plex
# unlike: what is running on plex
# unlike: shut down plex
def media_health() -> str:
    """Whether Plex, Radarr, Sonarr and SABnzbd are up."""
    return "\n".join(
        [f"- {s['service']} is {'up' if s['up'] else '**down**'}: {s['detail']}" for s in media_status()]
    )
