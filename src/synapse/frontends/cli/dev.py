"""`synapse dev`."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from synapse.core import Result, RunRequest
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
    Json,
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
from synapse.frontends.cli.renderer import exit_code, show_run


def dev(
    request: Annotated[
        list[str] | None, typer.Argument(help="What to build or fix.", show_default=False)
    ] = None,
    as_json: Json = False,
    as_events: Events = False,
    prompt_file: PromptFile = None,
    no_stdin: NoStdin = False,
    resume: Continue = False,
    session: Session = None,
    model: ModelName = None,
    mode: Mode = None,
    no_route: NoRoute = False,
    scope: ScopePaths = None,
    deny_paths: DenyPaths = None,
    allow_commands: AllowCommands = None,
    deny_commands: DenyCommands = None,
    allow_network: AllowNetwork = False,
    shell: RealShell = False,
    yes: Yes = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> int:
    """Have a team of specialists design, write, test and review a change."""
    from synapse.apps.dev import team

    flags = run_flags(mode, no_route, scope, deny_paths, allow_commands, deny_commands, allow_network, shell)
    text, piped = read_request(request or [], prompt_file, not no_stdin)
    run = RunRequest(text, context=piped, model=model)

    async def develop() -> Result:
        async with open_synapse(
            config, cartridges, trust, verbose, flags, **terminal_options(yes)
        ) as synapse:
            placed = replace(run, session_id=await session_to_use(synapse, resume, session) or run.session_id)
            return await show_run(
                synapse, placed, partial(team.develop, synapse), as_json=as_json, as_events=as_events
            )

    return exit_code(asyncio.run(develop()))
