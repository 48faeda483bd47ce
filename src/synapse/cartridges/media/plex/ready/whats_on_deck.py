# example: what's on deck?
# phrasing: on deck
# phrasing: continue watching
def whats_on_deck() -> str:
    """What has been begun, or is up next, in Plex."""
    lines = [f"- {item['title']}: {item['percent_watched']}% watched" for item in plex_on_deck()]
    return "\n".join(lines) or "Nothing is on deck."
