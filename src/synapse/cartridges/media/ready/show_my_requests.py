# example: my requests
# example: show my requests
# example: show me my requests
# example: list my requests
# example: what are my requests
# example: what have I requested?
# example: what did I request
# example: status of my requests
# example: what's the status of my requests
# example: what's the status of my request
def show_my_requests() -> str:
    """The films and series that the caller has requested, and how each stands."""
    lines = [f"- #{item['id']} {item['title']}: {item['status']}" for item in my_requests()]
    return "\n".join(lines) or "You have made no requests."
