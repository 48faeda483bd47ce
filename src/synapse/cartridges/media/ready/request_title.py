# example: request Arrival -> {"title": "Arrival"}
# example: request The Big Lebowski -> {"title": "The Big Lebowski"}
# example: request season 2 of Severance -> {"title": "Severance", "season": 2}
# example: request Severance season 2 -> {"title": "Severance", "season": 2}
# phrasing: request the movie {title}
# phrasing: I'd like to request {title}
# phrasing: can I request {title}
# phrasing: add {title} to plex
# values: title is [A-Z]* unless plex, movie, season
# values: title is not *4k*, *4K*, *season*, *episode*
def request_title(title: str, season: int | None = None) -> str:
    """Request a film, a series or one season, by its exact title."""
    found = find_title(title=title, kind=None if season is None else "series", limit=8)
    items = found["items"]
    if found["faults"] and len(items) < 2:
        raise NotSure(" ".join(found["faults"]))
    if not items:
        raise NotSure(f"No film or series is called {title}.")
    item = items[0]
    if len(items) > 1 or not item["exact"]:
        lines = [f"- {each['title']} ({each['year'] or each['kind']}): {each['status']}" for each in items]
        return (
            "Nothing is requested yet. Which do you mean? Ask again with its title and year.\n"
            + "\n".join(lines)
        )
    if item["kind"] == "movie":
        return request_movie(title=item["title"], tmdb_id=item["id"])["message"]
    seasons = None if season is None else [season]
    return request_series(title=item["title"], tvdb_id=item["id"], seasons=seasons)["message"]
