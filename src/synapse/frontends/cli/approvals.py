"""`synapse approvals`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from synapse.core import LOCAL
from synapse.frontends.cli.options import Config, Json, Trust, print_json, print_table
from synapse.frontends.cli.runs import when, with_runtime
from synapse.frontends.cli.terminal import note, printable

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

approvals = typer.Typer(help="List and decide the calls that wait for approval.", rich_markup_mode=None)

ApprovalId = Annotated[str, typer.Argument(metavar="ID", help="The approval's id.")]


@approvals.callback(invoke_without_command=True)
def default(
    context: typer.Context, as_json: Json = False, config: Config = None, trust: Trust = False
) -> None:
    if context.invoked_subcommand is None:
        list_approvals(as_json, config, trust)


@approvals.command("list")
def list_approvals(as_json: Json = False, config: Config = None, trust: Trust = False) -> None:
    """The pending approvals, oldest first."""
    pending = with_runtime(config, trust, lambda runtime: runtime.approvals.pending())
    if as_json:
        print_json([approval.to_json() for approval in pending])
        return
    print_table(
        ("Approval", "Asked by", "Effect", "Expires", "Call"),
        [(a.id, a.caller.id, a.effect, when(a.expires_at), f"{a}\n{a.reason}".strip()) for a in pending],
        "Nothing waits for approval.",
    )


@approvals.command()
def approve(
    approval_id: ApprovalId, as_json: Json = False, config: Config = None, trust: Trust = False
) -> None:
    """Let the call go ahead."""
    _decide(approval_id, True, as_json, config, trust)


@approvals.command()
def deny(approval_id: ApprovalId, as_json: Json = False, config: Config = None, trust: Trust = False) -> None:
    """Refuse the call."""
    _decide(approval_id, False, as_json, config, trust)


def _decide(approval_id: str, yes: bool, as_json: bool, config: Path | None, trust: bool) -> None:
    async def decide(runtime: Runtime) -> None:
        decided = await runtime.approvals.decide(approval_id, yes, LOCAL)
        if as_json:
            print_json(decided.to_json())
        else:
            print(printable(f"{decided.status.capitalize()}: {decided}"))
            note(f"Follow it with `synapse runs show --follow {decided.run_id}`.")
        if not await runtime.workers.live():
            note("No worker is running. The run goes on when `synapse serve` or `synapse worker` starts.")

    with_runtime(config, trust, decide)
