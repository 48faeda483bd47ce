# example: my requests
# phrasing: what are my requests
# phrasing: what have I requested?
# phrasing: what did I request
# phrasing: status of my requests
# phrasing: what's the status of my request
def show_my_requests() -> str:
    """The films and series that the caller has requested, and how each stands."""
    lines = [f"- #{item['id']} {item['title']}: {item['status']}" for item in my_requests()]
    return "\n".join(lines) or "You have made no requests."
