# example: open requests
# example: pending requests -> {"state": "pending"}
# example: failed requests -> {"state": "failed"}
# example: what needs approval? -> {"state": "pending"}
# example: what's waiting for approval? -> {"state": "pending"}
# example: anything to approve? -> {"state": "pending"}
# example: what have people requested?
# phrasing: any {state} requests
# phrasing: are there any {state} requests
# phrasing: which requests are {state}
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
