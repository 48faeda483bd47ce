# example: top
# example: top processes
# example: show top processes
# example: show the top processes
# example: top cpu processes
# example: top processes by cpu
# example: list processes
# example: list running processes
# example: show running processes
# example: what processes are running
# example: what is using the cpu
# example: what is using the most cpu
# example: what's using all the cpu
# example: what's eating the cpu
# example: what's eating my cpu
# example: what is hogging the cpu
# example: which process is using the most cpu
# example: which process uses the most cpu
# example: which processes use the most cpu
# example: which processes are using the most cpu
# example: how many processes are running
# example: top 5 processes -> {"limit": 5}
# example: top 5 processes by cpu -> {"limit": 5}
# example: top 5 processes by cpu usage -> {"limit": 5}
# example: top 5 cpu processes -> {"limit": 5}
# example: show the top 5 processes by cpu -> {"limit": 5}
# example: show me the top 5 processes by cpu -> {"limit": 5}
# example: list the top 5 processes by cpu -> {"limit": 5}
# example: what are the top 5 processes by cpu -> {"limit": 5}
# example: which 5 processes use the most cpu -> {"limit": 5}
# example: which 5 processes are using the most cpu -> {"limit": 5}
# example: top memory processes -> {"by": "memory"}
# example: top processes by memory -> {"by": "memory"}
# example: top processes by ram -> {"by": "memory"}
# example: memory hogs -> {"by": "memory"}
# example: what is using the memory -> {"by": "memory"}
# example: what is using the most memory -> {"by": "memory"}
# example: what is using the most ram -> {"by": "memory"}
# example: what's using all the memory -> {"by": "memory"}
# example: what's using all my ram -> {"by": "memory"}
# example: what's eating the memory -> {"by": "memory"}
# example: what's eating my memory -> {"by": "memory"}
# example: what's eating my ram -> {"by": "memory"}
# example: what is hogging memory -> {"by": "memory"}
# example: which process is using the most memory -> {"by": "memory"}
# example: which process uses the most memory -> {"by": "memory"}
# example: which processes use the most memory -> {"by": "memory"}
# example: which processes are using the most memory -> {"by": "memory"}
# example: which process uses the most ram -> {"by": "memory"}
# example: top 5 processes by memory -> {"by": "memory", "limit": 5}
# example: top 5 processes by memory usage -> {"by": "memory", "limit": 5}
# example: top 5 processes by ram -> {"by": "memory", "limit": 5}
# example: top 5 memory processes -> {"by": "memory", "limit": 5}
# example: show the top 5 processes by memory -> {"by": "memory", "limit": 5}
# example: show me the top 5 processes by memory -> {"by": "memory", "limit": 5}
# example: list the top 5 processes by memory -> {"by": "memory", "limit": 5}
# example: what are the top 5 processes by memory -> {"by": "memory", "limit": 5}
# example: which 5 processes use the most memory -> {"by": "memory", "limit": 5}
# example: which 5 processes are using the most memory -> {"by": "memory", "limit": 5}
# example: ps aux
# example: htop
# example: cpu hogs
# example: what is running
# example: which process is using the cpu
# example: which process is using all the cpu
# example: which process is using all the memory -> {"by": "memory"}
# example: processes by memory usage -> {"by": "memory"}
# example: top 5 memory hogs -> {"by": "memory", "limit": 5}
# example: top 5 cpu hogs -> {"limit": 5}
# example: top 5 processes using the most memory -> {"by": "memory", "limit": 5}
# example: top 5 processes using the most cpu -> {"limit": 5}
# example: processes using the most memory -> {"by": "memory"}
# example: processes using the most cpu
# example: how many processes are there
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
