"""`synapse approvals`: lists and decides approvals, and answers questions."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from synapse.core import LOCAL, Approval
from synapse.errors import NotFound
from synapse.frontends.cli.edits import read_edits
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
    approval_id: ApprovalId,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change an argument of a synth's call. Repeatable."),
    ] = None,
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
) -> int:
    """Let the call go ahead."""

    async def decide(runtime: Runtime) -> Approval:
        edits = read_edits(assignments or (), (await runtime.approvals.get(approval_id)).arguments)
        return await runtime.approvals.decide(approval_id, True, LOCAL, edits)

    return _settle(approval_id, decide, as_json, config, trust)


@approvals.command()
def deny(approval_id: ApprovalId, as_json: Json = False, config: Config = None, trust: Trust = False) -> int:
    """Refuse the call, or skip the question."""
    return _settle(
        approval_id,
        lambda runtime: runtime.approvals.decide(approval_id, False, LOCAL),
        as_json,
        config,
        trust,
    )


@approvals.command()
def answer(
    approval_id: Annotated[str, typer.Argument(metavar="ID", help="The question's id.")],
    text: Annotated[list[str], typer.Argument(metavar="ANSWER", help="An option, or your own words.")],
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
) -> int:
    """Answer a question."""
    return _settle(
        approval_id,
        lambda runtime: runtime.approvals.answer(approval_id, " ".join(text), LOCAL),
        as_json,
        config,
        trust,
    )


async def _require_approval(runtime: Runtime, given: str) -> None:
    """Raise `NotFound` for an id that is no approval's. For a run's or a synth instance's, name its approvals."""
    try:
        await runtime.approvals.get(given)
    except NotFound as error:
        sessions = runtime.synapse.sessions
        of_instance = await sessions.list_runs(session_id=f"synth-{given}")
        if not (runs := of_instance or await sessions.list_runs(id=given)):
            raise NotFound(f"{error} See `synapse approvals list`.") from None
        waiting = [each for run in runs for each in await runtime.approvals.pending(run_id=run.id)]
        listed = "; ".join(f"{each.id}, for {each}" for each in waiting)
        advice = f"Give the id of what it waits for: {listed}" if waiting else "It waits for none."
        kind = "a synth's instance" if of_instance else "a run"
        raise NotFound(f"{given} is {kind}, not an approval. {advice}") from None


def _settle(
    approval_id: str,
    action: Callable[[Runtime], Awaitable[Approval]],
    as_json: bool,
    config: Path | None,
    trust: bool,
) -> int:
    """Decide or answer. If the run is a synth's that began with no server, go on with it here."""
    from synapse.server.local_worker import LocalWorker

    async def decide(runtime: Runtime) -> tuple[Approval, str | None]:
        await _require_approval(runtime, approval_id)
        decided = await action(runtime)
        if job := await LocalWorker(runtime.synapse).find(decided.run_id):
            return decided, json.loads(job.run.context)["instance"]
        if as_json:
            print_json(decided.to_json())
        else:
            print(printable(f"{decided.status.capitalize()}: {decided}"))
            note(f"Follow it with `synapse runs show --follow {decided.run_id}`.")
        if not await runtime.workers.live():
            note("No worker is running. The run goes on when `synapse serve` or `synapse worker` starts.")
        return decided, None

    decided, instance = with_runtime(config, trust, decide)
    if instance is None:
        return 0
    from synapse.frontends.cli.synth_session import resume_instance

    note(
        f"{decided.status.capitalize()}: {replace(decided, arguments=decided.arguments | (decided.edits or {}))}"
    )
    return resume_instance(
        instance,
        config=config,
        trust=trust,
        as_json=as_json,
        decided=decided.to_json(),
        run_id=decided.run_id,
    )
