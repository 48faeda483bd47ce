# example: running services
# example: list services
# example: list running services
# example: show running services
# example: what services are running
# example: which services are running
# example: failed services -> {"state": "failed"}
# example: any failed services -> {"state": "failed"}
# example: are there any failed services -> {"state": "failed"}
# example: list failed services -> {"state": "failed"}
# example: show failed services -> {"state": "failed"}
# example: show failed units -> {"state": "failed"}
# example: which services have failed -> {"state": "failed"}
# example: which services failed -> {"state": "failed"}
# example: did any service fail -> {"state": "failed"}
# example: systemctl --failed -> {"state": "failed"}
# example: have any services failed -> {"state": "failed"}
# example: any services failing -> {"state": "failed"}
from typing import Literal


def services(state: Literal["running", "failed"] = "running") -> str:
    """The systemd services that are running, or that have failed."""
    found = list_services(state=state)
    if not found["services"]:
        return f"There are no {state} services on {found['host']}."
    rows = [f"- **{service['name']}**: {service['description']}" for service in found["services"]]
    return "\n".join([f"{state.capitalize()} services on {found['host']}:", "", *rows])
