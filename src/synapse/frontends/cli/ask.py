"""`synapse ask`."""

from __future__ import annotations

import asyncio
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from synapse.core import Result, RunRequest
from synapse.core.approvals import show_call
from synapse.errors import RequestError
from synapse.frontends.cli.inputs import read_request
from synapse.frontends.cli.options import (
    AllowCommands,
    AllowNetwork,
    Cartridges,
    Config,
    DenyCommands,
    DenyPaths,
    Mode,
    NoRoute,
    RealShell,
    ScopePaths,
    Trust,
    Verbose,
    Yes,
    open_synapse,
    print_json,
    run_flags,
)
from synapse.frontends.cli.prompts import terminal_options
from synapse.frontends.cli.renderer import exit_code, show_run
from synapse.frontends.cli.terminal import note

if TYPE_CHECKING:
    from synapse.app import Synapse

DONE_EXIT_CODE = 100

Continue = Annotated[bool, Option("--continue", "-c", help="Go on with the last session in this workspace.")]
Session = Annotated[str | None, Option("--session", metavar="ID", help="Use this session, new or old.")]
ModelName = Annotated[str | None, Option("--model", "-m", help="The model to use. Turns routing off.")]
Events = Annotated[bool, Option("--events", help="Print every event as JSON Lines.")]
PromptFile = Annotated[Path | None, Option("--prompt-file", help="Read the request from a file.")]
NoStdin = Annotated[bool, Option("--no-stdin", help="Leave standard input alone.")]


def ask(
    request: Annotated[list[str] | None, typer.Argument(help="What you want.", show_default=False)] = None,
    as_json: Annotated[bool, Option("--json", help="Print one result object, on errors too.")] = False,
    as_events: Events = False,
    prompt_file: PromptFile = None,
    no_stdin: NoStdin = False,
    resume: Continue = False,
    session: Session = None,
    model: ModelName = None,
    mode: Mode = None,
    no_route: NoRoute = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the route and any function; run nothing.")
    ] = False,
    scope: ScopePaths = None,
    deny_paths: DenyPaths = None,
    allow_commands: AllowCommands = None,
    deny_commands: DenyCommands = None,
    allow_network: AllowNetwork = False,
    shell: RealShell = False,
    fresh: Annotated[bool, Option("--fresh", help="Skip reuse, and ask the model.")] = False,
    plan: Annotated[bool, Option("--plan", help="Plan first, show the plan, then run it.")] = False,
    done_exit_code: Annotated[
        bool, Option("--done-exit-code", help="Exit 100 when the model ends the run with `done`.")
    ] = False,
    host: Annotated[str | None, Option("--host", help="Ask the worker on this machine of the fleet.")] = None,
    yes: Yes = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> int:
    """Answer a request. Standard input is the request, or its context if one is given."""
    flags = run_flags(mode, no_route, scope, deny_paths, allow_commands, deny_commands, allow_network, shell)
    if resume and session:
        raise RequestError("Give --continue or --session, not both.")
    if not (request or prompt_file or as_json or as_events or no_stdin) and sys.stdin and sys.stdin.isatty():
        from synapse.frontends.cli.chat import converse

        synapse = open_synapse(config, cartridges, trust, verbose, flags, **terminal_options(yes))
        return converse(synapse, resume=resume, session=session, model=model)

    text, piped = read_request(request or [], prompt_file, not no_stdin)
    run = RunRequest(text, context=piped, fresh=fresh, model=model, strategy="plan" if plan else "loop")

    async def answer() -> Result | None:
        async with open_synapse(
            config, cartridges, trust, verbose, flags, **terminal_options(yes)
        ) as synapse:
            placed = replace(run, session_id=await session_to_use(synapse, resume, session) or run.session_id)
            if dry_run:
                await _describe(synapse, placed, as_json or as_events)
                return None
            if host and host != synapse.settings.host:
                from synapse.frontends.cli.runs import show_remote_run

                return await show_remote_run(synapse, placed, host, as_json=as_json, as_events=as_events)
            return await show_run(synapse, placed, as_json=as_json, as_events=as_events)

    result = asyncio.run(answer())
    if result is None:
        return 0
    return DONE_EXIT_CODE if done_exit_code and result.called_done else exit_code(result)


async def session_to_use(synapse: Synapse, resume: bool, session: str | None) -> str | None:
    """The session that `--continue` or `--session` names."""
    if not resume:
        return session
    latest = await synapse.sessions.latest()
    if latest is None:
        note("There is no earlier session in this workspace; starting one.")
    return latest


async def _describe(synapse: Synapse, run: RunRequest, as_json: bool) -> None:
    route = synapse.models.route(run.request, run.model)
    match = await synapse.match(run)
    match = match if match and match.trusted else None
    if as_json:
        found = {"function": match and match.version.name, "arguments": match and match.arguments}
        print_json({**vars(route), **found})
        return
    print(f"type: {route.type}\nconfidence: {route.confidence:.2f}")
    print(f"model: {route.model or 'none'}\nprovider: {route.provider or 'none'}")
    print(
        f"function: {f'{show_call(match.version.name, match.arguments)}, {match.how}' if match else 'none'}"
    )
    if route.note:
        note(route.note)
