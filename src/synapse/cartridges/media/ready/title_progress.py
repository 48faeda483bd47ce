# example: is Arrival ready to watch? -> {"title": "Arrival"}
# example: is The Big Lebowski ready yet? -> {"title": "The Big Lebowski"}
# phrasing: is {title} ready to watch
# phrasing: is {title} ready yet
# phrasing: can I watch {title}
# phrasing: can we watch {title}
# phrasing: has {title} downloaded
# phrasing: has {title} finished downloading
# phrasing: is {title} downloading
# phrasing: is {title} downloaded
# phrasing: has anyone requested {title}
# phrasing: has {title} been requested
# phrasing: which seasons of {title} do we have
# phrasing: what seasons of {title} do we have
# phrasing: do we have all of {title}
# phrasing: which episodes of {title} are missing
# harmless: yet, already
# values: title is [A-Z]* unless watch, seasons, episodes, requested
# values: title is not anything, something, everything, my, my *, *season*, *episode*
def title_progress(title: str) -> str:
    """How much of a film or series can be watched, and how any request for it stands."""
    found = find_title(title=title, limit=25)
    # Of several titles with one name, those that are here or requested are the ones meant.
    items = [item for item in found["items"] if item["status"] != "not here"] or found["items"][:1]
    if not items:
        raise NotSure(f"No film or series is called {title}.")
    lines = []
    for item in items:
        lines.append(f"- {item['title']} ({item['year'] or item['kind']}): {item['status']}")
        partial = [season for season in item["season_status"] if season["have"] == "partial"]
        lines += [f"  - Season {season['season']}: {season['detail']}" for season in partial]
    return "\n\n".join(["\n".join(lines), *found["faults"]])
