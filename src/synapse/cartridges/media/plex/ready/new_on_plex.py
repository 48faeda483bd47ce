# example: what's new on plex?
# phrasing: recently added
# phrasing: anything new on plex
# phrasing: what was added to plex recently
# phrasing: what's been added to plex
# phrasing: what's new to watch
# phrasing: anything new to watch
# phrasing: latest additions
# harmless: plex, lately, recently
def new_on_plex() -> str:
    """What was last added to Plex."""
    lines = [
        f"- {item['title']} ({item['year'] or item['kind']}), {item['added']}"
        for item in plex_recently_added()
    ]
    return "\n".join(lines) or "Plex is empty."
