# example: what's new on plex?
# example: what is new on plex
# example: what's new in plex
# example: anything new on plex?
# example: recently added
# example: what was recently added?
# example: what's been added recently
# example: what was recently added to plex
# example: show recently added
def new_on_plex() -> str:
    """What was last added to Plex."""
    lines = [
        f"- {item['title']} ({item['year'] or item['kind']}), {item['added']}"
        for item in plex_recently_added()
    ]
    return "\n".join(lines) or "Plex is empty."
