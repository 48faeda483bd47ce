# example: who's watching?
# phrasing: is anyone streaming
# phrasing: is anybody watching
# phrasing: what's playing?
# phrasing: who's streaming
# phrasing: what's playing on plex
# phrasing: plex sessions
# phrasing: active streams
# harmless: plex
def whos_watching() -> str:
    """Who is watching what on Plex now."""
    lines = []
    for s in plex_sessions():
        how = s["state"] + (", transcoding" if s["transcoding"] else "")
        lines.append(f"- {s['user']}: {s['title']} on {s['player']} ({how}, {s['percent_watched']}%)")
    return "\n".join(lines) or "Nobody is watching anything."
