"""The tools for systemd services. Without systemd, as in a container, they use processes and `service`."""

import re
from typing import Any, Literal, TypedDict

from synapse.cartridges.system.formatting import moment
from synapse.cartridges.system.names import is_named, near_names, process_names
from synapse.core import Assessment, Context
from synapse.core.threads import in_thread
from synapse.errors import BadArguments, ToolError, Unavailable

_PROPERTIES = "Id,Description,LoadState,ActiveState,SubState,UnitFileState,MainPID,StateChangeTimestamp"
#: Restarting a target, such as reboot.target, or one of these, would take the machine down.
_POWER = (
    r"systemd-(soft-)?(reboot|poweroff|halt|kexec|suspend|hibernate|hybrid-sleep|exit)\b|(emergency|rescue)\b"
)


class Service(TypedDict):
    host: str
    name: str
    found: bool
    running: bool
    state: str
    description: str
    enabled: str
    pid: int | None
    since: str
    near: list[str]


def check_unit(name: str) -> None:
    """Refuses what is not one unit's name: an option, a pattern or a path."""
    if not re.fullmatch(r"\w[\w@:.\\-]{0,254}", name, re.ASCII):
        raise BadArguments(f"{name!r} is not a service's name.")


async def _systemctl(*arguments: str) -> str | None:
    """Run `systemctl` and return its output, or None if systemd does not answer."""
    from synapse.policy.processes import run_program

    try:
        done = await run_program(["systemctl", "--no-pager", *arguments], env={"SYSTEMD_COLORS": "0"})
    except Unavailable:
        return None
    return done.stdout if done.code == 0 else None


async def _unit(name: str) -> dict[str, str]:
    shown = await _systemctl("show", f"--property={_PROPERTIES}", "--", name) or ""
    return dict(line.split("=", 1) for line in shown.splitlines() if "=" in line)


async def _units(which: str) -> list[list[str]] | None:
    """Return the columns of `systemctl list-units`, or None where systemd does not answer."""
    listed = await _systemctl("list-units", "--type=service", "--plain", "--no-legend", "--full", which)
    if listed is None:
        return None
    return [[*line.split(None, 4), ""] for line in listed.splitlines() if len(line.split()) >= 4]


async def get_service_status(context: Context, name: str) -> Service:
    """Whether the systemd unit, or else the process, of exactly this name is running.

    If `found` is false the name is unknown here, which does not show that it is down; `near` has similar names.
    """
    check_unit(name)
    unit = await _unit(name)
    service = Service(
        host=context.scope.workspace.host,
        name=name,
        found=False,
        running=False,
        state="unknown: no such unit or process",
        description="",
        enabled="",
        pid=None,
        since="",
        near=[],
    )
    if unit.get("LoadState", "not-found") != "not-found":
        service["name"], service["found"] = unit["Id"], True
        service["running"] = unit["ActiveState"] in ("active", "reloading")
        service["state"] = f"{unit['ActiveState']} ({unit['SubState']})"
        service["description"], service["enabled"] = (
            unit.get("Description", ""),
            unit.get("UnitFileState", ""),
        )
        service["pid"], service["since"] = (
            int(unit.get("MainPID", 0)) or None,
            unit.get("StateChangeTimestamp", ""),
        )
        # A unit that is inactive or masked may have been replaced by a container, or a program started by hand.
        if unit["ActiveState"] != "inactive":
            return service
    processes = await in_thread(_live_processes)
    if first := next((info for info in processes if is_named(name, process_names(info))), None):
        outside = f", although its unit is {service['state']}" * service["found"]
        service["found"] = service["running"] = True
        service["state"] = f"running (process {first['name']}){outside}"
        service["pid"], service["since"] = first["pid"], moment(first["create_time"] or 0)
    elif not service["found"]:
        units = [
            row[0].removesuffix(".service") for row in await _units("--all") or () if row[1] != "not-found"
        ]
        service["near"] = near_names(
            name, [*units, *(each for info in processes for each in process_names(info))]
        )
    return service


def _live_processes() -> list[dict[str, Any]]:
    """Return the processes that have not ended, oldest first."""
    import psutil

    found = [each.info for each in psutil.process_iter(["pid", "name", "status", "create_time", "cmdline"])]
    alive = [info for info in found if info["status"] != psutil.STATUS_ZOMBIE]
    return sorted(alive, key=lambda info: info["create_time"] or 0)


class Listed(TypedDict):
    name: str
    state: str
    description: str


class Services(TypedDict):
    host: str
    services: list[Listed]


async def list_services(context: Context, state: Literal["running", "failed", "all"] = "running") -> Services:
    """systemd's services that are running, or have failed, or all of them."""
    host = context.scope.workspace.host
    rows = await _units("--all" if state == "all" else f"--state={state}")
    if rows is None:
        raise Unavailable(f"systemd is not running on {host}, so it has no list of services. List processes.")
    return Services(
        host=host, services=[Listed(name=r[0], state=f"{r[2]} ({r[3]})", description=r[4]) for r in rows]
    )


def assess_restart(context: Context, arguments: dict[str, Any]) -> Assessment:
    """Refuse a unit that is not an ordinary service, before anyone is asked to approve its restart."""
    name = arguments["name"]
    check_unit(name)
    if name.endswith((".target", ".mount", ".swap", ".slice")) or re.match(_POWER, name):
        raise BadArguments(f"{name} is not an ordinary service. Only those can be restarted.")
    return Assessment("write", reason=f"{name} will be down while it restarts.")


async def restart_service(context: Context, name: str) -> Service:
    """Restarts a service, and gives its status afterwards."""
    from synapse.policy.processes import run_program

    host = context.scope.workspace.host
    unit = await _unit(name)
    if unit.get("LoadState") == "not-found":
        raise BadArguments(f"There is no service named {name} on {host}.")
    # An init script's daemon may stay in the group that `run_program` ends, so it gets a session of its own.
    script = ["setsid", "--wait", "service", name, "restart"]
    done = await run_program(["systemctl", "--no-ask-password", "restart", "--", name] if unit else script)
    if done.code:
        raise ToolError(f"Could not restart {name} on {host}: {(done.stderr or done.stdout).strip()[-1000:]}")
    return await get_service_status(context, name)
