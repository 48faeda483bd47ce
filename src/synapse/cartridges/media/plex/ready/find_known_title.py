# example: is hundreds of beavers here yet? -> {"title": "hundreds of beavers"}
# phrasing: is {title} ready
# phrasing: is {title} ready yet
# harmless: yet, already
# values: title is not [A-Z]*
# values: title is not any, any *, anything*, something*, everything, my, my *, it, that, new *
# values: title is not season *, * season [0-9]*, * seasons of *, episode *, * episode [0-9]*, * episodes of *
# values: title is not a *, enough *, *movies*, *films*, *shows*, *plex*
import re


def find_known_title(title: str) -> str:
    """Whether a name in lower case, which may be no title at all, is in Plex or among the caller's requests."""
    mine = [item for item in my_requests(limit=200) if _plain(item["title"]) == _plain(title)]
    if mine:
        faults = sorted({f"This may be out of date. {item['fault']}" for item in mine if item["fault"]})
        return "\n\n".join(["\n".join(f"- {item['title']}: {item['status']}" for item in mine), *faults])
    if any(_plain(item["title"]) == _plain(title) for item in plex_search(title=title, limit=10)):
        return find_in_plex(title=title)
    raise NotSure(f"Plex has nothing called {title}, which may not be a film or a series.")


def _plain(title):
    return re.sub(r"^the | \(\d{4}\).*|\W", "", title.lower())
