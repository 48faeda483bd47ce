# example: what's new on plex?
# phrasing: recently added
# harmless: plex
def new_on_plex() -> str:
    """What was last added to Plex."""
    lines = [
        f"- {item['title']} ({item['year'] or item['kind']}), {item['added']}"
        for item in plex_recently_added()
    ]
    return "\n".join(lines) or "Plex is empty."
