# example: who's watching?
# phrasing: is anyone streaming
# phrasing: is anybody watching
# phrasing: is anyone using plex
# phrasing: is anyone on plex
# phrasing: who's on plex
# phrasing: who's using plex
# phrasing: what's playing?
# phrasing: who's streaming
# phrasing: what's streaming
# phrasing: what are people watching
# phrasing: what's everyone watching
# phrasing: how many people are watching
# phrasing: how many streams are there
# phrasing: what's playing on plex
# phrasing: plex sessions
# phrasing: plex streams
# phrasing: active streams
# harmless: plex, active
def whos_watching() -> str:
    """Who is watching what on Plex now."""
    lines = []
    for s in plex_sessions():
        how = s["state"] + (", transcoding" if s["transcoding"] else "")
        lines.append(f"- {s['user']}: {s['title']} on {s['player']} ({how}, {s['percent_watched']}%)")
    return "\n".join(lines) or "Nobody is watching anything."
