# example: what's new on plex?
# phrasing: recently added
# phrasing: anything new on plex
# phrasing: what was added to plex recently
# phrasing: what was added recently
# phrasing: what's been added to plex
# phrasing: what got added to plex
# phrasing: what's been added recently
# phrasing: what's new to watch
# phrasing: anything new to watch
# phrasing: latest additions
# phrasing: new additions
# phrasing: new arrivals
# phrasing: what's the latest on plex
# phrasing: what's new in the library
# harmless: plex, recently, stuff, library, new
def new_on_plex() -> str:
    """What was last added to Plex."""
    lines = [
        f"- {item['title']} ({item['year'] or item['kind']}), {item['added']}"
        for item in plex_recently_added(limit=10)
    ]
    return "\n".join(["The latest 10:", *lines] if len(lines) == 10 else lines) or "Plex is empty."
