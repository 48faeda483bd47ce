"""The systemd journal."""

import json
import time
from typing import Any, Literal, TypedDict

from synapse.cartridges.system.formatting import check_count, moment
from synapse.cartridges.system.logs.reader import MAX_LINE_CHARS, strip_colours
from synapse.cartridges.system.settings import SystemSettings
from synapse.cartridges.system.units import check_unit
from synapse.core import Context
from synapse.errors import BadArguments, Unavailable

MAX_ENTRIES = 2000
MAX_HOURS = 24 * 3650

_FIELDS = "MESSAGE,SYSLOG_IDENTIFIER,_COMM"


class Journal(TypedDict):
    host: str
    lines: list[str]
    notes: list[str]


async def read_journal(
    context: Context,
    unit: str = "",
    lines: int = 50,
    priority: Literal["crit", "err", "warning", "info", "debug"] = "debug",
    hours: float | None = None,
    pattern: str = "",
) -> Journal:
    """The journal's last lines, oldest first, each as `TIME PROGRAM: MESSAGE`.

    Narrow them to a service (or "kernel"), to a priority or worse, to the last `hours`, or to a regular expression.
    """
    from synapse.policy.processes import run_program

    check_count("lines", lines, MAX_ENTRIES)
    host = context.scope.workspace.host
    command = ["journalctl", "--no-pager", "--reverse", f"--lines={lines}", "--output=json", "--all"]
    command.append(f"--output-fields={_FIELDS}")
    if folder := context.scope.settings.section(SystemSettings).journal_directory:
        command.append(f"--directory={context.scope.absolute(folder)}")
    if unit:
        check_unit(unit)
        command.append("_TRANSPORT=kernel" if unit == "kernel" else f"--unit={unit}")
    if priority != "debug":
        command.append(f"--priority={priority}")
    if pattern:
        command += [f"--grep={pattern}", "--case-sensitive=false"]
    if hours is not None and not 0 < hours <= MAX_HOURS:
        raise BadArguments(f"hours must be above 0 and at most {MAX_HOURS:,}.")
    done = await run_program(command, env={"SYSTEMD_COLORS": "0", "LC_ALL": "C.UTF-8"})
    said = " ".join(done.stderr.split())
    if "Bad pattern" in said:
        raise BadArguments(said)
    # It exits with 1, and says nothing, when a pattern matches no entry.
    if said and (done.code or "No journal files" in said):
        raise Unavailable(f"Cannot read the journal on {host}: {said[:500]}")
    entries = [json.loads(line) for line in done.stdout.splitlines() if line[:1] + line[-1:] == "{}"]
    if hours is not None:
        # Given --since with --lines, some versions of journalctl give the oldest lines, not the newest.
        entries = [entry for entry in entries if _time(entry) >= time.time() - hours * 3600]
    shown = context.gate.secrets.clip_lines([_line(entry) for entry in reversed(entries)], MAX_LINE_CHARS)
    return Journal(host=host, lines=shown, notes=[said] if said else [])


def _time(entry: dict[str, Any]) -> float:
    return int(entry["__REALTIME_TIMESTAMP"]) / 1e6


def _line(entry: dict[str, Any]) -> str:
    message = entry.get("MESSAGE") or ""
    if isinstance(message, list):  # Bytes where it is not plain text; strings where the field is repeated.
        message = bytes(message).decode(errors="replace") if isinstance(message[0], int) else str(message[0])
    program = entry.get("SYSLOG_IDENTIFIER") or entry.get("_COMM") or "?"
    return f"{moment(_time(entry))} {program}: {' '.join(strip_colours(message).splitlines())}"
