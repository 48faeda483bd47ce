"""`synapse approvals`: lists and decides approvals, and answers questions."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from synapse.core import LOCAL, Approval
from synapse.frontends.cli.options import Config, Json, Trust, print_json, print_table
from synapse.frontends.cli.runs import when, with_runtime
from synapse.frontends.cli.terminal import note, printable

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

approvals = typer.Typer(
    help="List and decide the calls and questions that wait for someone.", rich_markup_mode=None
)

ApprovalId = Annotated[str, typer.Argument(metavar="ID", help="The approval's id.")]


@approvals.callback(invoke_without_command=True)
def default(
    context: typer.Context, as_json: Json = False, config: Config = None, trust: Trust = False
) -> None:
    if context.invoked_subcommand is None:
        list_approvals(as_json, config, trust)


@approvals.command("list")
def list_approvals(as_json: Json = False, config: Config = None, trust: Trust = False) -> None:
    """List the pending approvals and questions, oldest first."""
    pending = with_runtime(config, trust, lambda runtime: runtime.approvals.pending())
    if as_json:
        print_json([approval.to_json() for approval in pending])
        return
    print_table(
        ("Approval", "Asked by", "Effect", "Expires", "Call"),
        [_row(approval) for approval in pending],
        "Nothing waits for approval.",
    )


def _row(approval: Approval) -> tuple[str, ...]:
    is_question = approval.kind == "question"
    details = (
        [f"- {option}" for option in approval.arguments["options"]] if is_question else [approval.reason]
    )
    text = "\n".join(filter(None, [str(approval), *details, approval.preview.rstrip()]))
    effect = "question" if is_question else approval.effect
    return approval.id, approval.caller.id, effect, when(approval.expires_at), text


@approvals.command()
def approve(
    approval_id: ApprovalId, as_json: Json = False, config: Config = None, trust: Trust = False
) -> None:
    """Let the call go ahead."""
    _settle(lambda runtime: runtime.approvals.decide(approval_id, True, LOCAL), as_json, config, trust)


@approvals.command()
def deny(approval_id: ApprovalId, as_json: Json = False, config: Config = None, trust: Trust = False) -> None:
    """Refuse the call, or skip the question."""
    _settle(lambda runtime: runtime.approvals.decide(approval_id, False, LOCAL), as_json, config, trust)


@approvals.command()
def answer(
    approval_id: Annotated[str, typer.Argument(metavar="ID", help="The question's id.")],
    text: Annotated[list[str], typer.Argument(metavar="ANSWER", help="An option, or your own words.")],
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
) -> None:
    """Answer a question."""
    _settle(
        lambda runtime: runtime.approvals.answer(approval_id, " ".join(text), LOCAL), as_json, config, trust
    )


def _settle(
    action: Callable[[Runtime], Awaitable[Approval]], as_json: bool, config: Path | None, trust: bool
) -> None:
    async def decide(runtime: Runtime) -> None:
        decided = await action(runtime)
        if as_json:
            print_json(decided.to_json())
        else:
            print(printable(f"{decided.status.capitalize()}: {decided}"))
            note(f"Follow it with `synapse runs show --follow {decided.run_id}`.")
        if not await runtime.workers.live():
            note("No worker is running. The run goes on when `synapse serve` or `synapse worker` starts.")

    with_runtime(config, trust, decide)
