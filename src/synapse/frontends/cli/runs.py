"""`synapse runs`, and what the server's other commands share."""

from __future__ import annotations

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar, get_args

import typer
from typer import Argument, Option

from synapse.core import LOCAL, Event, Result, RunRequest
from synapse.core.events import Status
from synapse.errors import NotFound, RequestError
from synapse.frontends.cli.audit import print_entries
from synapse.frontends.cli.options import Config, Json, Trust, open_synapse, print_json, print_table
from synapse.frontends.cli.terminal import note

if TYPE_CHECKING:
    from synapse.app import Synapse
    from synapse.server.runtime import Runtime

T = TypeVar("T")

runs = typer.Typer(help="List, inspect and cancel runs.", rich_markup_mode=None)

RunId = Annotated[str, Argument(metavar="ID", help="The run's id.")]
Limit = Annotated[int, Option(min=1, max=1_000_000, help="How many runs.")]
Only = Annotated[str | None, Option("--status", help="Only running, waiting, done, incomplete or error.")]


def with_runtime(config: Path | None, trust: bool, work: Callable[[Runtime], Awaitable[T]]) -> T:
    """Runs `work` on the store. This process takes no runs."""
    from synapse.server.runtime import Runtime

    async def run() -> T:
        async with open_synapse(config, trust=trust) as synapse:
            return await work(Runtime(synapse))

    return asyncio.run(run())


def when(at: float | None) -> str:
    return "" if at is None else time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))


@runs.callback(invoke_without_command=True)
def default(
    context: typer.Context,
    limit: Limit = 20,
    status: Only = None,
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
) -> None:
    if context.invoked_subcommand is None:
        list_runs(limit, status, as_json, config, trust)


@runs.command("list")
def list_runs(
    limit: Limit = 20, status: Only = None, as_json: Json = False, config: Config = None, trust: Trust = False
) -> None:
    """The latest runs, newest first."""
    if status not in (None, *get_args(Status)):
        raise RequestError(f"--status is {status!r}. Use one of {', '.join(get_args(Status))}.")
    found = with_runtime(
        config, trust, lambda runtime: runtime.synapse.sessions.list_runs(limit, status=status)
    )
    if as_json:
        print_json([{**vars(run), "run_id": run.id} for run in found])
        return
    print_table(
        ("Run", "Started", "Status", "Source", "Caller", "Host", "Request"),
        [
            (r.id, when(r.created_at), r.status, r.source, r.caller, r.host, " ".join(r.request.split())[:80])
            for r in found
        ],
        "There are no such runs.",
    )


@runs.command()
def show(
    run_id: RunId,
    follow: Annotated[bool, Option("--follow", "-f", help="Stay until the run ends or waits.")] = False,
    as_events: Annotated[bool, Option("--events", help="Print every event as JSON Lines.")] = False,
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
) -> None:
    """A run's calls and its result."""

    async def print_run(runtime: Runtime) -> None:
        try:
            run = await runtime.find(run_id, LOCAL)
        except NotFound:
            if not (entries := await runtime.synapse.audit.entries(limit=10_000, run_id=run_id)):
                raise
            note(f"Only the audit log still has run {run_id}.")
            print_entries(entries[::-1], as_json or as_events)
            return
        show_event = _printer(verbose=not (as_json or as_events), as_json=as_json, as_events=as_events)
        if not (as_json or as_events):
            note(f"{run.status} · {run.caller} on {run.host} · {when(run.created_at)}\n{run.request}")
        if follow:
            async for event in runtime.follow(run_id):
                show_event(event)
            return
        for event in await runtime.synapse.sessions.events(run_id):
            if not isinstance(event, Result):
                show_event(event)
        show_event(await runtime.result(run_id))

    with_runtime(config, trust, print_run)


@runs.command()
def cancel(run_id: RunId, as_json: Json = False, config: Config = None, trust: Trust = False) -> None:
    """End a run that is under way or waiting."""
    result = with_runtime(config, trust, lambda runtime: runtime.cancel(run_id, LOCAL))
    if as_json:
        print_json(result.to_json())
    elif result.status == "running":
        print(f"Run {run_id} is cancelled, but its worker has not answered yet.")
    else:
        print(f"Run {run_id}: {result.error or 'it had just finished.'}")


@runs.command()
def workers(as_json: Json = False, config: Config = None, trust: Trust = False) -> None:
    """The workers that are alive."""
    found = with_runtime(config, trust, lambda runtime: runtime.workers.live())
    if as_json:
        print_json(found)
        return
    rows = [(w.id, w.host, w.pid, when(w.started_at), w.workspace.removeprefix(f"{w.host}:")) for w in found]
    print_table(("Worker", "Host", "Process", "Started", "Workspace"), rows, "No worker is running.")


async def show_remote_run(
    synapse: Synapse, run: RunRequest, host: str, *, as_json: bool, as_events: bool
) -> Result:
    """Send a run to another machine's worker, and show it as it goes. Its approvals are asked here."""

    from synapse.server.runtime import Runtime

    runtime = Runtime(synapse)
    show_event = _printer(verbose=synapse.settings.agent.verbose, as_json=as_json, as_events=as_events)
    await runtime.submit(run, host=host)
    after = 0
    try:
        while True:
            async for event in runtime.follow(run.id, after):
                after = event.seq
                if not isinstance(event, Result):
                    show_event(event)
                elif event.status != "waiting" or not await _ask_here(runtime, run):
                    show_event(event)
                    return event
    except asyncio.CancelledError:
        await runtime.cancel(run.id, run.caller)
        raise


async def _ask_here(runtime: Runtime, run: RunRequest) -> bool:
    """Put a waiting run's approvals and questions to this terminal. Return False if nobody here can approve."""
    approvals, synapse = runtime.approvals, runtime.synapse
    for approval in await approvals.pending(run_id=run.id):
        if approval.kind == "question":
            options = approval.arguments["options"]
            if synapse.ask_user and (answer := (await synapse.ask_user(str(approval), options)).strip()):
                await approvals.answer(approval.id, answer, run.caller)
            else:
                await approvals.decide(approval.id, False, run.caller)
        elif synapse.approve is None:
            return False
        else:
            decision = synapse.approve(approval)
            approved = await decision if inspect.isawaitable(decision) else decision
            await approvals.decide(approval.id, bool(approved), run.caller)
    return True


def _printer(*, verbose: bool, as_json: bool, as_events: bool) -> Callable[[Event], None]:
    from synapse.frontends.cli.renderer import Renderer

    view = Renderer(verbose=verbose, quiet=as_json or as_events)

    def show_event(event: Event) -> None:
        if as_events or (as_json and isinstance(event, Result)):
            print_json(event.to_json())
        view.show(event)

    return show_event
