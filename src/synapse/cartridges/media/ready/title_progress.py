# example: is Arrival ready to watch? -> {"title": "Arrival"}
# example: is Once Upon a Time in the West ready yet? -> {"title": "Once Upon a Time in the West"}
# example: is Once Upon a Time in the West available yet -> {"title": "Once Upon a Time in the West"}
# example: has Once Upon a Time in the West downloaded -> {"title": "Once Upon a Time in the West"}
# example: is Once Upon a Time in the West downloading -> {"title": "Once Upon a Time in the West"}
# example: has Once Upon a Time in the West finished downloading -> {"title": "Once Upon a Time in the West"}
# example: can I watch Once Upon a Time in the West yet -> {"title": "Once Upon a Time in the West"}
# example: how many seasons of Once Upon a Time in the West do we have -> {"title": "Once Upon a Time in the West"}
# example: which seasons of Once Upon a Time in the West do we have -> {"title": "Once Upon a Time in the West"}
# example: is Once Upon a Time in the West downloaded yet -> {"title": "Once Upon a Time in the West"}
# example: do we have Pride and Prejudice? -> {"title": "Pride and Prejudice", "exactly": true}
# example: have we got Pride and Prejudice? -> {"title": "Pride and Prejudice", "exactly": true}
# example: do you have Pride and Prejudice? -> {"title": "Pride and Prejudice", "exactly": true}
# example: is Pride and Prejudice on plex? -> {"title": "Pride and Prejudice", "exactly": true}
# example: is Pride and Prejudice ready? -> {"title": "Pride and Prejudice", "exactly": true}
# example: is Pride and Prejudice ready yet? -> {"title": "Pride and Prejudice", "exactly": true}
# example: is Pride and Prejudice ready to watch? -> {"title": "Pride and Prejudice", "exactly": true}
# example: has Pride and Prejudice downloaded? -> {"title": "Pride and Prejudice", "exactly": true}
# phrasing: is {title} ready
# phrasing: is {title} here yet
# phrasing: is {title} available to watch
# phrasing: can I watch {title}
# phrasing: can we watch {title}
# phrasing: when can I watch {title}
# phrasing: when will {title} be ready
# phrasing: has {title} arrived
# phrasing: did {title} arrive
# phrasing: did {title} download
# phrasing: did {title} finish downloading
# phrasing: is {title} done downloading
# phrasing: is {title} downloaded
# phrasing: how far along is {title}
# phrasing: has anyone requested {title}
# phrasing: did anyone request {title}
# phrasing: has {title} been requested
# phrasing: has {title} been approved
# phrasing: was {title} approved
# phrasing: what's the status of my {title} request
# phrasing: what's the status of my request for {title}
# phrasing: how many episodes of {title} do we have
# phrasing: do we have all of {title}
# phrasing: do we have every episode of {title}
# phrasing: do we have all seasons of {title}
# phrasing: which episodes of {title} are missing
# phrasing: are we missing any episodes of {title}
# phrasing: which seasons of {title} are missing
# harmless: yet, already, plex
# values: title is [A-Z]* unless watch, seasons, episodes, requested, request, downloading, downloaded
# values: title is not any, any *, anything*, something*, everything, my, my *, it, that, new *
# values: title is not season *, * season [0-9]*, * seasons of *, episode *, * episode [0-9]*, * episodes of *
def title_progress(title: str, exactly: bool = False) -> str:
    """How much of a film or series can be watched, and how any request for it stands."""
    try:
        found = find_title(title=title, limit=25)
    except Exception as error:
        if exactly:
            raise NotSure(str(error)) from None
        raise
    # A search finds something for almost any words. Those meant have that name, or are here or requested.
    exact = [item for item in found["items"] if item["exact"]]
    if exactly and not exact:
        raise NotSure(
            " ".join(found["faults"]) or f"No film or series is called {title}. Ask for one at a time."
        )
    items = [item for item in exact or found["items"] if item["status"] != "not here"] or exact[:1]
    if not items:
        raise NotSure(" ".join(found["faults"]) or f"No film or series is called {title}.")
    lines = []
    for item in items:
        lines.append(f"- {item['title']} ({item['year'] or item['kind']}): {item['status']}")
        partial = [season for season in item["season_status"] if season["have"] == "partial"]
        lines += [f"  - Season {season['season']}: {season['detail']}" for season in partial]
    cut = ["Only the first 25 titles of that name were checked."] if found["total"] > 25 else []
    return "\n\n".join(["\n".join(lines), *cut, *found["faults"]])
