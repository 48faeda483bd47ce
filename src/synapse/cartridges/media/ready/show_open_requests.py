# example: open requests
# example: pending requests
# example: show pending requests
# example: show the open requests
# example: list pending requests
# example: what requests are pending?
def show_open_requests() -> str:
    """Everyone's requests for films and series that have not arrived yet."""
    lines = [
        f"- #{item['id']} {item['title']}, for {', '.join(item['requested_by'])}: {item['status']}"
        for item in open_requests()
    ]
    return "\n".join(lines) or "There are no open requests."
