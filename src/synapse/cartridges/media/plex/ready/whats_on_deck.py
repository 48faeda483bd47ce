# example: what's on deck?
# phrasing: on deck
# phrasing: continue watching
# phrasing: what's up next on plex
# phrasing: what's in continue watching
# harmless: plex
def whats_on_deck() -> str:
    """What has been begun, or is up next, in Plex."""
    lines = [f"- {item['title']}: {item['percent_watched']}% watched" for item in plex_on_deck(limit=10)]
    return "\n".join(["The first 10:", *lines] if len(lines) == 10 else lines) or "Nothing is on deck."
