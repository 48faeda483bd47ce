# example: open requests
# phrasing: pending requests
def show_open_requests() -> str:
    """Everyone's requests for films and series that have not arrived yet."""
    lines = [
        f"- #{item['id']} {item['title']}, for {', '.join(item['requested_by'])}: {item['status']}"
        for item in open_requests()
    ]
    return "\n".join(lines) or "There are no open requests."
