# example: my requests
# phrasing: what are my requests
# phrasing: what have I requested?
# phrasing: what did I request
# phrasing: what did I ask for
# phrasing: status of my requests
# phrasing: what's the status of my request
# phrasing: where's my request
# phrasing: how are my requests doing
# phrasing: is my request ready
# phrasing: are my requests ready
# phrasing: has my request been approved
# phrasing: was my request approved
# phrasing: any news on my requests
# phrasing: is my movie ready
# phrasing: is my show ready
# harmless: yet, status, update, updates, news
# unlike: cancel my request
def show_my_requests() -> str:
    """The films and series that the caller has requested, and how each stands."""
    mine = my_requests(limit=30)
    lines = [f"- #{item['id']} {item['title']}: {item['status']}" for item in mine]
    notes = ["These are the latest 30."] if len(mine) == 30 else []
    notes += sorted({f"These may be out of date. {item['fault']}" for item in mine if item["fault"]})
    return "\n\n".join(["\n".join(lines) or "You have made no requests.", *notes])
