"""`synapse audit`: prints the audit log."""

from __future__ import annotations

import asyncio
import time
from typing import Annotated

import typer

from synapse.core.approvals import show_call
from synapse.frontends.cli.options import Config, Json, Trust, open_synapse, print_json, print_table
from synapse.policy.audit import AuditEntry


def audit(
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many entries.")] = 50,
    run: Annotated[str | None, typer.Option(help="Only this run's.")] = None,
    caller: Annotated[str | None, typer.Option(help="Only callers whose id contains this.")] = None,
    tool: Annotated[str | None, typer.Option(help="Only tools whose name contains this.")] = None,
    search: Annotated[str, typer.Option(metavar="WORDS", help="Only entries that have these words.")] = "",
    writes: Annotated[bool, typer.Option("--writes", help="Leave out reads that were allowed.")] = False,
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
) -> None:
    """Show the latest tool calls, refusals, approvals and changes, oldest first."""

    async def read() -> list[AuditEntry]:
        async with open_synapse(config, trust=trust) as synapse:
            return await synapse.audit.entries(
                limit=limit,
                writes_only=writes,
                text=search,
                containing={"caller": caller, "tool": tool},
                run_id=run,
            )

    print_entries(asyncio.run(read())[::-1], as_json)


def print_entries(entries: list[AuditEntry], as_json: bool) -> None:
    """Print entries as a table, or as JSON."""
    if as_json:
        print_json(entries)
        return
    print_table(
        ("Time", "Run", "Caller", "Host", "Phase", "Status", "Call"),
        [
            (
                time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(entry.at)),
                entry.run_id,
                entry.caller,
                entry.host,
                entry.phase,
                entry.status,
                show_call(entry.tool, entry.arguments)[:200],
            )
            for entry in entries
        ],
        "The audit log has no such entries.",
    )
