"""Services, through systemd. Where it does not run, as in a container, processes and `service` stand in."""

import os
import re
from typing import Any, Literal, TypedDict

from synapse.cartridges.system.formatting import moment
from synapse.core import Assessment, Context
from synapse.core.threads import in_thread
from synapse.errors import BadArguments, ToolError, Unavailable

_PROPERTIES = "Id,Description,LoadState,ActiveState,SubState,UnitFileState,MainPID,StateChangeTimestamp"
_INTERPRETERS = r"(python|node|ruby|perl|php|java|bash|sh)[\d.]*"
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


def check_unit(name: str) -> None:
    """Refuses what is not one unit's name: an option, a pattern or a path."""
    if not re.fullmatch(r"\w[\w@:.\\-]{0,254}", name, re.ASCII):
        raise BadArguments(f"{name!r} is not a service's name.")


async def _systemctl(*arguments: str) -> str | None:
    """Its output, or None where systemd does not answer."""
    from synapse.policy.processes import run_program

    try:
        done = await run_program(["systemctl", "--no-pager", *arguments], env={"SYSTEMD_COLORS": "0"})
    except Unavailable:
        return None
    return done.stdout if done.code == 0 else None


async def _unit(name: str) -> dict[str, str]:
    shown = await _systemctl("show", f"--property={_PROPERTIES}", "--", name) or ""
    return dict(line.split("=", 1) for line in shown.splitlines() if "=" in line)


async def get_service_status(context: Context, name: str) -> Service:
    """Whether a service is running. If systemd has no such unit, processes of that name are looked for."""
    check_unit(name)
    host = context.scope.workspace.host
    unit = await _unit(name)
    if unit.get("LoadState", "not-found") == "not-found":
        return await in_thread(_by_process, host, name)
    return Service(
        host=host,
        name=unit["Id"],
        found=True,
        running=unit["ActiveState"] in ("active", "reloading"),
        state=f"{unit['ActiveState']} ({unit['SubState']})",
        description=unit.get("Description", ""),
        enabled=unit.get("UnitFileState", ""),
        pid=int(unit.get("MainPID", 0)) or None,
        since=unit.get("StateChangeTimestamp", ""),
    )


def _by_process(host: str, name: str) -> Service:
    import psutil

    # A daemon is often its service's name and a little more: sshd, redis-server, python3.11.
    stem = name.removesuffix(".service").casefold()
    named = re.compile(rf"{re.escape(stem)}(d|[-:.\d ].*)?|{re.escape(stem[:15])}", re.IGNORECASE)
    aliases = {"postgresql": "postgres", "mysql": "mariadbd", "apache": "httpd", "cron": "crond"}
    found = [
        process.info
        for process in psutil.process_iter(["pid", "name", "status", "create_time", "cmdline"])
        if process.info["status"] != psutil.STATUS_ZOMBIE
        and any(named.fullmatch(each) or each == aliases.get(stem) for each in _names(process.info))
    ]
    first = min(found, key=lambda info: info["create_time"] or 0, default=None)
    return Service(
        host=host,
        name=name,
        found=bool(first),
        running=bool(first),
        state=f"running (process {first['name']})" if first else "no such unit or process",
        description="",
        enabled="",
        pid=first["pid"] if first else None,
        since=moment(first["create_time"] or 0) if first else "",
    )


def _names(info: dict[str, Any]) -> list[str]:
    """A process's name and, if it is an interpreter, that of the script, module or jar that it runs."""
    name = info["name"] or ""
    if not re.fullmatch(_INTERPRETERS, name) or {"-c", "-e"} & set((words := info["cmdline"] or [])[1:2]):
        return [name]
    return [name, *[os.path.basename(word) for word in words[1:] if not word.startswith("-")][:1]]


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
    which = "--all" if state == "all" else f"--state={state}"
    listed = await _systemctl("list-units", "--type=service", "--plain", "--no-legend", "--full", which)
    if listed is None:
        raise Unavailable(f"systemd is not running on {host}, so it has no list of services. List processes.")
    rows = [[*line.split(None, 4), ""] for line in listed.splitlines() if len(line.split()) >= 4]
    return Services(
        host=host, services=[Listed(name=r[0], state=f"{r[2]} ({r[3]})", description=r[4]) for r in rows]
    )


def assess_restart(context: Context, arguments: dict[str, Any]) -> Assessment:
    """Nobody is asked about a name that is no service's."""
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
