# example: who's watching?
# example: who is watching
# example: who's watching plex
# example: who is watching plex right now
# example: who's streaming
# example: is anyone watching plex?
# example: is anyone watching anything?
# example: what's playing?
# example: what's playing on plex
# example: plex sessions
# example: active streams
def whos_watching() -> str:
    """Who is watching what on Plex now."""
    lines = []
    for s in plex_sessions():
        how = s["state"] + (", transcoding" if s["transcoding"] else "")
        lines.append(f"- {s['user']}: {s['title']} on {s['player']} ({how}, {s['percent_watched']}%)")
    return "\n".join(lines) or "Nobody is watching anything."
