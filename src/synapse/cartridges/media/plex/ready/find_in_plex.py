# example: do we have Alien? -> {"title": "Alien"}
# example: do we have Once Upon a Time in the West? -> {"title": "Once Upon a Time in the West"}
# example: is Up on plex? -> {"title": "Up", "is_title": true}
# example: do we have Alien on plex? -> {"title": "Alien", "is_title": true}
# example: is Once Upon a Time in the West on plex -> {"title": "Once Upon a Time in the West", "is_title": true}
# example: is Once Upon a Time in the West on plex yet -> {"title": "Once Upon a Time in the West", "is_title": true}
# example: is Once Upon a Time in the West in plex -> {"title": "Once Upon a Time in the West", "is_title": true}
# example: have we got Once Upon a Time in the West -> {"title": "Once Upon a Time in the West"}
# example: do we already have Once Upon a Time in the West -> {"title": "Once Upon a Time in the West"}
# example: do you have Once Upon a Time in the West -> {"title": "Once Upon a Time in the West"}
# example: does plex have Once Upon a Time in the West -> {"title": "Once Upon a Time in the West", "is_title": true}
# example: do we have the show Once Upon a Time in the West -> {"title": "Once Upon a Time in the West"}
# example: check if we have Once Upon a Time in the West -> {"title": "Once Upon a Time in the West"}
# example: can you check if we have Once Upon a Time in the West -> {"title": "Once Upon a Time in the West"}
# example: search plex for Once Upon a Time in the West -> {"title": "Once Upon a Time in the West", "is_title": true}
# example: have you got Once Upon a Time in the West -> {"title": "Once Upon a Time in the West"}
# phrasing: have we got {title} on plex
# phrasing: do you have {title} on plex
# phrasing: is {title} in the library
# phrasing: is {title} available on plex
# phrasing: is {title} up on plex
# phrasing: do we have the movie {title}
# phrasing: do we have the series {title}
# phrasing: do we own {title}
# phrasing: do we have a copy of {title}
# phrasing: search for {title} on plex
# phrasing: find {title} on plex
# phrasing: look for {title} on plex
# phrasing: check plex for {title}
# phrasing: check if {title} is on plex
# harmless: movie, series, library, plex, yet, already
# values: title is not a [!A-Z]*, enough *, more * unless plex
# values: title is not any, any *, anything*, something*, everything, my, my *, it, that, new *
# values: title is not season *, * season [0-9]*, * seasons of *, episode *, * episode [0-9]*, * episodes of *
# values: title is not the movie *, the film *, the show *, the series *
# values: title is not *movies*, *films*, *shows*, *4k*
import re

_NOT_OF_A_TITLE = (
    r" (in|on|with|by|from|for|at) |"
    r"\b(movie|film|show|series|new|newest|latest|old|original|first|second|third|last|other|sequel|remake)\b"
)


def find_in_plex(title: str, is_title: bool = False) -> str:
    """Whether a film or series is in Plex. `is_title` says that a name in lower case is surely a title."""
    found = plex_search(title=title, limit=10)
    named = any(_is_named(item, title) for item in found)
    if title.islower() and not (named or is_title):
        raise NotSure(f"Plex has nothing called {title}, which may not be a film or a series.")
    if not found and re.search(_NOT_OF_A_TITLE, title):
        raise NotSure(f"Plex has nothing called {title}, and some of those words may not be the title.")
    if not found:
        return f"Plex has nothing called {title}."
    lines = [f"- {item['title']} ({item['year'] or item['kind']}){_seasons(item, title)}" for item in found]
    lines = list(dict.fromkeys(lines))  # A film can be in two libraries, such as HD and 4K.
    heading = "In Plex:" if len(found) < 10 else f"The first {len(lines)} in Plex:"
    if not named:
        heading = f"Nothing has exactly that name. {heading}"
    return "\n".join([heading, *lines])


def _seasons(item, title):
    """Say how much of a series is here, since Plex lists one as soon as it has a single episode."""
    if item["kind"] != "series" or not _is_named(item, title):
        return ""
    counts = plex_details(id=item["id"])["episodes"]
    return ": " + ", ".join(
        f"{each['count']} episode{'' if each['count'] == 1 else 's'} of season {each['season']}"
        for each in counts
    )


def _is_named(item, title):
    return _plain(title) in (_plain(item["title"]), _plain(f"{item['title']} {item['year']}"))


def _plain(title):
    return re.sub(r"^the |\W", "", title.lower())
