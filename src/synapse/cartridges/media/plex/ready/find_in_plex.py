# example: search plex for Alien -> {"title": "Alien"}
# example: search plex for The Big Lebowski -> {"title": "The Big Lebowski"}
# example: is Alien on plex? -> {"title": "Alien"}
# example: is The Big Lebowski on plex? -> {"title": "The Big Lebowski"}
# example: do we have Alien on plex? -> {"title": "Alien"}
# example: do we have The Big Lebowski on plex? -> {"title": "The Big Lebowski"}
def find_in_plex(title: str) -> str:
    """Whether a film or series is in Plex, by its title."""
    lines = [
        f"- {item['title']} ({item['year'] or item['kind']})" for item in plex_search(title=title, limit=10)
    ]
    return "In Plex:\n" + "\n".join(lines) if lines else f"Plex has nothing called {title}."
