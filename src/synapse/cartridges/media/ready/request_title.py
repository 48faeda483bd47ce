# example: request Arrival -> {"title": "Arrival"}
# example: request Once Upon a Time in the West -> {"title": "Once Upon a Time in the West"}
# example: request season 2 of Severance -> {"title": "Severance", "season": 2}
# example: request Severance season 2 -> {"title": "Severance", "season": 2}
# example: add Once Upon a Time in the West to plex -> {"title": "Once Upon a Time in the West"}
# example: can you add Once Upon a Time in the West to plex -> {"title": "Once Upon a Time in the West"}
# example: request Pride and Prejudice -> {"title": "Pride and Prejudice", "exactly": true}
# example: add Pride and Prejudice to plex -> {"title": "Pride and Prejudice", "exactly": true}
# phrasing: request the movie {title}
# phrasing: request the show {title}
# phrasing: I'd like to request {title}
# phrasing: I want to request {title}
# phrasing: can I request {title}
# phrasing: add the movie {title}
# phrasing: put {title} on plex
# phrasing: get {title} on plex
# phrasing: can we get {title} on plex
# phrasing: download the movie {title}
# phrasing: get season {season} of {title}
# phrasing: add season {season} of {title}
# phrasing: download season {season} of {title}
# values: title is [A-Z]* unless plex, movie, season
# values: title is not *4k*, *4K*, season *, * season *, * seasons *, * episode*, episode*
# values: title is not a [!A-Z]*, *user*, *account*, me, him, her, them, it, that, this, something*, anything*
def request_title(title: str, season: int | None = None, exactly: bool = False) -> str:
    """Request a film, a series or one season, by its exact title."""
    found = find_title(title=title, kind=None if season is None else "series", limit=8)
    items = found["items"]
    if found["faults"] and len(items) < 2:
        raise NotSure(" ".join(found["faults"]))
    if not items:
        raise NotSure(f"No film or series is called {title}.")
    item = items[0]
    if exactly and not item["exact"]:
        raise NotSure(f"No film or series is called {title}. Ask for one at a time.")
    if len(items) > 1 or not item["exact"]:
        lines = [f"- {each['title']} ({each['year'] or each['kind']}): {each['status']}" for each in items]
        lines += [f"- and {found['total'] - len(items)} more"] if found["total"] > len(items) else []
        return (
            "Nothing is requested yet. Which do you mean? Ask again with its title and year.\n"
            + "\n".join(lines)
        )
    if item["have"] == "complete" and season is None:
        return f"{item['title']} ({item['year'] or item['kind']}) is already here."
    # The caller is asked to confirm these calls, so they name the match in full.
    if item["kind"] == "movie":
        return request_movie(title=item["title"], year=item["year"], tmdb_id=item["id"])["message"]
    seasons = None if season is None else [season]
    return request_series(title=item["title"], year=item["year"], tvdb_id=item["id"], seasons=seasons)[
        "message"
    ]
