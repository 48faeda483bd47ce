# example: my requests
# phrasing: are my movies ready
# phrasing: what movies have I requested
# phrasing: what are my requests
# phrasing: what have I requested?
# phrasing: what did I request
# phrasing: what did I ask for
# phrasing: what have I asked for
# phrasing: status of my requests
# phrasing: what's the status of my request
# phrasing: where's my request
# phrasing: how are my requests doing
# phrasing: how is my request going
# phrasing: how is my request coming along
# phrasing: is my request ready
# phrasing: are my requests ready
# phrasing: is my request done
# phrasing: has my request arrived
# phrasing: has my request been approved
# phrasing: was my request approved
# phrasing: did my request get approved
# phrasing: did my request go through
# phrasing: what happened to my request
# phrasing: any news on my requests
# phrasing: any updates on my requests
# phrasing: is my movie ready
# phrasing: is my show ready
# phrasing: where's my movie
# phrasing: has my movie downloaded
# phrasing: has my movie arrived
# phrasing: when will my movie be ready
# harmless: yet, status, update, news, progress, movie, plex, far
# unlike: cancel my request
# unlike: deny my request
# unlike: approve my request
def show_my_requests() -> str:
    """The films and series that the caller has requested, and how each stands."""
    mine = my_requests(limit=30)
    lines = [f"- #{item['id']} {item['title']}: {item['status']}" for item in mine]
    notes = ["These are the latest 30."] if len(mine) == 30 else []
    notes += sorted({f"These may be out of date. {item['fault']}" for item in mine if item["fault"]})
    return "\n\n".join(["\n".join(lines) or "You have made no requests.", *notes])
