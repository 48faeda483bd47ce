# example: top processes
# example: top 5 processes by memory -> {"by": "memory", "limit": 5}
# phrasing: what is using the {by}
# phrasing: which process is using the {by}
# phrasing: top {limit} processes by {by}
# phrasing: top {limit} {by} hogs
# phrasing: {by} hogs
# phrasing: top {limit} processes
# phrasing: top
# phrasing: list processes
# phrasing: htop
# phrasing: what is running
# phrasing: list running processes
# phrasing: ps aux
# phrasing: how many processes are there
# phrasing: processes by memory usage
# phrasing: which {limit} processes use the most cpu
# phrasing: top {limit} processes using the most memory
# harmless: total, usage, most, running
from typing import Literal


def top_processes(by: Literal["cpu", "memory"] = "cpu", limit: int = 10) -> str:
    """The running processes that use the most CPU or memory."""
    found = list_processes(sort_by=by, limit=limit)
    rows = [
        f"| {p['pid']} | {p['name'].replace('|', '¦')} | {p['user']} | {p['cpu_percent']}% | {p['memory']} |"
        for p in found["processes"]
    ]
    title = f"The top {len(rows)} of {found['count']} processes on {found['host']}, by {by.replace('cpu', 'CPU')}:"
    return "\n".join([title, "", "| PID | Name | User | CPU | Memory |", "|---|---|---|---|---|", *rows])
