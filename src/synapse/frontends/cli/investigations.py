"""`synapse investigations`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from synapse.frontends.cli.options import Config, Json, Trust, print_json, print_table
from synapse.frontends.cli.runs import when, with_runtime
from synapse.frontends.cli.terminal import printable

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

investigations = typer.Typer(
    help="List the investigations of alerts, and read their reports.", rich_markup_mode=None
)

Limit = Annotated[int, typer.Option(min=1, max=1_000_000, help="How many investigations.")]


@investigations.callback(invoke_without_command=True)
def default(
    context: typer.Context,
    limit: Limit = 20,
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
) -> None:
    if context.invoked_subcommand is None:
        list_investigations(limit, as_json, config, trust)


@investigations.command("list")
def list_investigations(
    limit: Limit = 20, as_json: Json = False, config: Config = None, trust: Trust = False
) -> None:
    """The latest investigations, newest first."""
    from synapse.apps.oncall import Investigations

    found = with_runtime(config, trust, lambda runtime: Investigations(runtime).latest(limit))
    if as_json:
        print_json(found)
        return
    rows = [
        (i.id, when(i.created_at), i.status, i.title, " ".join((i.finding or i.error or "").split())[:120])
        for i in found
    ]
    print_table(("Run", "Received", "Status", "Alert", "Finding"), rows, "No alert has been received.")


@investigations.command()
def show(
    run_id: Annotated[str, typer.Argument(metavar="ID", help="The investigation's id.")],
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
) -> None:
    """One report: the finding, the proposed fix, the runbook and the evidence."""
    from synapse.apps.oncall import Investigations
    from synapse.apps.oncall.repository import report_text

    async def print_report(runtime: Runtime) -> None:
        found = await Investigations(runtime).get(run_id)
        if as_json:
            print_json(found)
            return
        waiting = await runtime.approvals.pending(run_id=run_id)
        print(printable(report_text(found, waiting[0].id if waiting else None)))

    with_runtime(config, trust, print_report)
