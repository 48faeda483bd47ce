"""`synapse ask` and `synapse chat`, which take the same flags."""

from __future__ import annotations

import asyncio
import functools
import sys
from dataclasses import replace
from typing import Annotated, Any

import typer
from typer import Option

from synapse.core.run import new_id
from synapse.frontends.cli.inputs import read_request
from synapse.frontends.cli.options import (
    AllowCommands,
    AllowNetwork,
    Cartridges,
    Config,
    Continue,
    DenyCommands,
    DenyPaths,
    Events,
    Mode,
    ModelName,
    NoRoute,
    NoStdin,
    PromptFile,
    RealShell,
    ScopePaths,
    Session,
    Trust,
    Verbose,
    Yes,
    open_synapse,
    run_flags,
    session_to_use,
)
from synapse.frontends.cli.prompts import terminal_options
from synapse.frontends.cli.renderer import exit_code
from synapse.frontends.cli.submission import DONE_EXIT_CODE, RunOptions


def ask(
    command: typer.Context,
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
    plan: Annotated[
        bool, Option("--plan", help="Explore read-only, show a plan, and wait for approval.")
    ] = False,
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
    options = RunOptions(model, fresh, plan, dry_run, host, as_json, as_events, done_exit_code)
    is_bare = not (request or prompt_file or as_json or as_events or no_stdin)
    chats = command.info_name == "chat" or (is_bare and sys.stdin is not None and sys.stdin.isatty())
    text, piped = read_request(request or [], prompt_file, not (no_stdin or chats))
    run = None if chats else options.request(text, new_id(), piped)
    synapse = open_synapse(config, cartridges, trust, verbose, flags, **terminal_options(yes))

    async def answer() -> int:
        async with synapse:
            session_id = await session_to_use(synapse, resume, session) or new_id()
            if run is None:
                from synapse.frontends.cli.chat import Chat

                return await Chat(synapse, session_id, options).loop(text, reads_input=not no_stdin)
            result = await options.submit(synapse, replace(run, session_id=session_id))
        if result is None:
            return 0
        return DONE_EXIT_CODE if done_exit_code and result.called_done else exit_code(result)

    return asyncio.run(answer())


@functools.wraps(ask, assigned=("__annotations__",))
def chat(*arguments: Any, **flags: Any) -> int:
    """Talk to Synapse, starting with the request if one is given. /help lists the commands."""
    return ask(*arguments, **flags)
