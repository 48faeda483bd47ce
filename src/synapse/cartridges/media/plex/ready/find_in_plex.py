# example: do we have Alien? -> {"title": "Alien"}
# example: do we have The Big Lebowski? -> {"title": "The Big Lebowski"}
# example: do we have Alien on plex? -> {"title": "Alien"}
# phrasing: have we got {title} on plex
# phrasing: is {title} in the library
# phrasing: is {title} in plex
# phrasing: do we have the movie {title}
# phrasing: is {title} available on plex
# phrasing: is {title} on plex?
# phrasing: search plex for {title}
# harmless: movie, series, library
# values: title is [A-Z]* unless plex
def find_in_plex(title: str) -> str:
    """Whether a film or series is in Plex, by its title."""
    lines = [
        f"- {item['title']} ({item['year'] or item['kind']})" for item in plex_search(title=title, limit=10)
    ]
    heading = "In Plex:" if len(lines) < 10 else "The first 10 in Plex:"
    return "\n".join([heading, *lines]) if lines else f"Plex has nothing called {title}."
