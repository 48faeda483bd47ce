# example: open requests
# example: pending requests -> {"state": "pending"}
# example: failed requests -> {"state": "failed"}
# example: what needs approval? -> {"state": "pending"}
# example: what's waiting for approval? -> {"state": "pending"}
# example: anything to approve? -> {"state": "pending"}
# example: which requests need approval? -> {"state": "pending"}
# example: which requests are waiting for approval? -> {"state": "pending"}
# example: what do I need to approve? -> {"state": "pending"}
# example: what have people requested?
# phrasing: any {state} requests
# phrasing: are there any {state} requests
# phrasing: which requests are {state}
# phrasing: show {state} requests
# phrasing: which requests have {state}
# phrasing: outstanding requests
# phrasing: everyone's requests
# phrasing: what has everyone requested
# harmless: movie, media, plex
# unlike: open pull requests
# unlike: approve pending requests
from typing import Literal


def show_open_requests(state: Literal["open", "pending", "failed", "downloading", "denied"] = "open") -> str:
    """Everyone's requests for films and series that are in one state, or that have not arrived."""
    found = open_requests(state=None if state == "open" else state)
    lines = [
        f"- #{item['id']} {item['title']}, for {', '.join(item['requested_by'])}: {item['status']}"
        for item in found
    ]
    notes = sorted({f"These may be out of date. {item['fault']}" for item in found if item["fault"]})
    return "\n\n".join(["\n".join(lines) or f"There are no {state} requests.", *notes])
