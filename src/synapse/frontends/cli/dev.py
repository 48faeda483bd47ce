"""`synapse dev`."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from synapse.frontends.cli.ask import Continue, ModelName, Session, session_to_use
from synapse.frontends.cli.inputs import read_request
from synapse.frontends.cli.options import Cartridges, Config, Json, Trust, Verbose, Yes, open_synapse
from synapse.frontends.cli.questions import terminal_options
from synapse.frontends.cli.view import exit_code, show_run
from synapse.kernel import Result, Run


def dev(
    request: Annotated[
        list[str] | None, typer.Argument(help="What to build or fix.", show_default=False)
    ] = None,
    as_json: Json = False,
    as_events: Annotated[bool, Option("--events", help="Print every event as JSON Lines.")] = False,
    prompt_file: Annotated[Path | None, Option("--prompt-file", help="Read the request from a file.")] = None,
    no_stdin: Annotated[bool, Option("--no-stdin", help="Leave standard input alone.")] = False,
    resume: Continue = False,
    session: Session = None,
    model: ModelName = None,
    mode: Annotated[
        str | None, Option("--mode", metavar="auto|native|proxy", help="How tools are called.")
    ] = None,
    no_route: Annotated[
        bool, Option("--no-route", help="Use the default model for every specialist.")
    ] = False,
    scope: Annotated[
        str | None, Option("--scope", help="Folders that tools may touch, comma-separated.")
    ] = None,
    deny_paths: Annotated[str | None, Option("--deny-paths", help="Path patterns to refuse.")] = None,
    allow_commands: Annotated[
        str | None, Option("--allow-commands", help="Command patterns to allow.")
    ] = None,
    deny_commands: Annotated[
        str | None, Option("--deny-commands", help="Command patterns to refuse.")
    ] = None,
    allow_network: Annotated[bool, Option("--allow-network", help="Let commands use the network.")] = False,
    yes: Yes = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> int:
    """Have a team of specialists design, write, test and review a change."""
    flags = {
        "SYNAPSE_MODE": mode,
        "SYNAPSE_AUTO_ROUTE": False if no_route else None,
        "SYNAPSE_SCOPE_PATHS": scope,
        "SYNAPSE_DENY_PATHS": deny_paths,
        "SYNAPSE_ALLOW_COMMANDS": allow_commands,
        "SYNAPSE_DENY_COMMANDS": deny_commands,
        "SYNAPSE_ALLOW_NETWORK": allow_network or None,
    }
    text, piped = read_request(request or [], prompt_file, not no_stdin)
    run = Run(text, context=piped, model=model, strategy="dev")

    async def develop() -> Result:
        async with open_synapse(
            config, cartridges, trust, verbose, flags, **terminal_options(yes)
        ) as synapse:
            placed = replace(run, session_id=await session_to_use(synapse, resume, session) or run.session_id)
            return await show_run(synapse, placed, as_json=as_json, as_events=as_events)

    return exit_code(asyncio.run(develop()))
