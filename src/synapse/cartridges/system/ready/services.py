# example: which services are running
# example: which services have failed -> {"state": "failed"}
# example: systemctl --failed -> {"state": "failed"}
# phrasing: list services
# phrasing: show failed units
# phrasing: did any service fail
from typing import Literal


def services(state: Literal["running", "failed"] = "running") -> str:
    """The systemd services that are running, or that have failed."""
    found = list_services(state=state)
    if not found["services"]:
        return f"There are no {state} services on {found['host']}."
    rows = [f"- **{service['name']}**: {service['description']}" for service in found["services"]]
    return "\n".join([f"{state.capitalize()} services on {found['host']}:", "", *rows])
