# example: is memory over 90% -> {"resource": "memory", "percent": 90}
from typing import Literal


def usage_over(resource: Literal["CPU", "memory", "swap"], percent: float) -> str:
    """Whether the use of CPU, memory or swap is above a percentage."""
    found = get_cpu_usage() if resource == "CPU" else get_memory_usage()
    used = found["swap_percent" if resource == "swap" else "percent"]
    return f"{'Yes' if used > percent else 'No'}. On {found['host']}, {resource} use is {used}%."
