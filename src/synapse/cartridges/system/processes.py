"""Running processes, and the ports that they listen on."""

import contextlib
import os
import socket
import time
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from synapse.cartridges.system.formatting import check_count, moment, size
from synapse.cartridges.system.names import is_named, near_names, process_names
from synapse.cartridges.system.resources import SAMPLE_SECONDS
from synapse.core import Assessment, Context
from synapse.errors import BadArguments, Denied, Unavailable
from synapse.policy.secrets import Secrets

if TYPE_CHECKING:
    import psutil

MAX_PROCESSES = 1000
_MAX_COMMAND_CHARS = 200
_STOP_SECONDS = 10


class Process(TypedDict):
    pid: int
    name: str
    user: str
    status: str
    cpu_percent: float
    memory: str
    memory_bytes: int
    memory_percent: float
    started: str
    command: str


class Processes(TypedDict):
    host: str
    count: int
    processes: list[Process]
    near: list[str]


def list_processes(
    context: Context,
    sort_by: Literal["cpu", "memory"] = "cpu",
    limit: int = 10,
    name: str = "",
    status: str = "",
    command: str = "",
) -> Processes:
    """The processes that use most CPU (100 is one core) or memory. `count` is how many there are in all.

    `name` is a program's or script's whole name (`near` has similar ones), `command` is text in the command line,
    and `status` is, say, "zombie".
    """
    import psutil

    check_count("limit", limit, MAX_PROCESSES)
    fields = ["pid", "name", "username", "status", "memory_info", "create_time", "cmdline"]
    # The request is on the command line of Synapse and of its shell, so those would match any text.
    asking = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    chosen, others = [], []
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            info = process.as_dict(fields)
            words = [info["name"] or "", *([] if pid in asking else info["cmdline"] or [])]
            if name and not is_named(name, process_names(info)):
                others += process_names(info)
            elif command.casefold() in " ".join(words).casefold() and status in ("", info["status"]):
                chosen.append((process, info))
    total = psutil.virtual_memory().total
    shares = _cpu_shares([process for process, _ in chosen])
    rows = [_row(info, shares.get(info["pid"], 0.0), total) for _, info in chosen]
    rows.sort(
        key=lambda row: (row["cpu_percent"] if sort_by == "cpu" else 0, row["memory_bytes"]), reverse=True
    )
    commands = {info["pid"]: info["cmdline"] or [] for _, info in chosen}
    for row in rows[:limit]:
        row["command"] = show_command(commands[row["pid"]], context.gate.secrets)
    near = near_names(name, others)
    return Processes(host=context.scope.workspace.host, count=len(rows), processes=rows[:limit], near=near)


def _cpu_shares(processes: "list[psutil.Process]") -> dict[int, float]:
    import psutil

    shares = {}
    for pause in (0, SAMPLE_SECONDS) if processes else ():
        time.sleep(pause)
        for process in processes:
            with contextlib.suppress(psutil.Error):
                shares[process.pid] = process.cpu_percent()
    return shares


def _row(info: dict[str, Any], cpu: float, total_memory: int) -> Process:
    resident = info["memory_info"].rss if info["memory_info"] else 0
    return Process(
        pid=info["pid"],
        name=info["name"] or "",
        user=info["username"] or "",
        status=info["status"] or "",
        cpu_percent=cpu,
        memory=size(resident),
        memory_bytes=resident,
        memory_percent=round(100 * resident / total_memory, 1),
        started=moment(info["create_time"] or 0),
        command="",
    )


def show_command(words: list[str], secrets: Secrets) -> str:
    """Return a command line on one line, masked and then cut to the limit."""
    return " ".join(" ".join(secrets.mask_command(words)).split())[:_MAX_COMMAND_CHARS]


class Port(TypedDict):
    port: int
    protocol: str
    address: str
    pid: int | None
    process: str
    user: str
    command: str


class Ports(TypedDict):
    host: str
    ports: list[Port]


def list_listening_ports(context: Context, port: int | None = None) -> Ports:
    """Listening TCP and UDP ports, or just one. Only root sees the process behind another user's port."""
    import psutil

    if port is not None:
        check_count("port", port, 65535)
    try:
        connections = psutil.net_connections("inet")
    except psutil.AccessDenied:
        raise Unavailable("This system shows its ports only to root.") from None
    found = {}
    for each in connections:
        udp = each.type == socket.SOCK_DGRAM
        listens = not each.raddr if udp else each.status == psutil.CONN_LISTEN
        if listens and each.laddr and port in (None, each.laddr.port):
            info: dict[str, Any] = {}
            with contextlib.suppress(psutil.Error):
                info = psutil.Process(each.pid).as_dict(["name", "username", "cmdline"]) if each.pid else {}
            protocol = "udp" if udp else "tcp"
            found[each.laddr.port, protocol, each.laddr.ip] = Port(
                port=each.laddr.port,
                protocol=protocol,
                address=each.laddr.ip,
                pid=each.pid,
                process=info.get("name") or "",
                user=info.get("username") or "",
                command=show_command(info.get("cmdline") or [], context.gate.secrets),
            )
    return Ports(host=context.scope.workspace.host, ports=[found[key] for key in sorted(found)])


def _stoppable(context: Context, pid: int) -> "psutil.Process":
    import psutil

    if pid in (1, os.getpid()):
        raise Denied(f"Process {pid} is {'init' if pid == 1 else 'Synapse itself'}.")
    if not 0 < pid < 2**31 or not psutil.pid_exists(pid):
        raise BadArguments(f"There is no process {pid} on {context.scope.workspace.host}.")
    return psutil.Process(pid)


def assess_stop(context: Context, arguments: dict[str, Any]) -> Assessment:
    """Name the process's program in the approval, since a bare PID tells the approver nothing."""
    info = _stoppable(context, arguments["pid"]).as_dict(["name", "username", "cmdline"])
    command = show_command(info["cmdline"] or [], context.gate.secrets)
    return Assessment("destructive", reason=f"It is {info['name']}, run by {info['username']}: {command}")


class Stopped(TypedDict):
    host: str
    pid: int
    name: str
    stopped: bool


def stop_process(context: Context, pid: int, force: bool = False) -> Stopped:
    """Asks a process to end (SIGTERM), or with `force` kills it, and waits a little to see that it has."""
    import psutil

    process = _stoppable(context, pid)
    name = process.name()
    try:
        process.kill() if force else process.terminate()
    except psutil.AccessDenied:
        raise Unavailable(
            f"Process {pid} ({name}) is another user's, and Synapse may not signal it."
        ) from None
    deadline = time.monotonic() + _STOP_SECONDS
    while _alive(process) and time.monotonic() < deadline:
        time.sleep(0.05)
    return Stopped(host=context.scope.workspace.host, pid=pid, name=name, stopped=not _alive(process))


def _alive(process: "psutil.Process") -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
