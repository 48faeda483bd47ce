"""`synapse acp`."""

from __future__ import annotations

import asyncio
from pathlib import Path

from synapse.frontends.cli.options import (
    AllowCommands,
    AllowNetwork,
    Cartridges,
    Config,
    DenyCommands,
    DenyPaths,
    Mode,
    ModelName,
    NoRoute,
    RealShell,
    ScopePaths,
    Trust,
    Verbose,
    Yes,
    log_verbosely,
    run_flags,
)
from synapse.settings import Settings


def acp(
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
) -> None:
    """Serve an editor over the Agent Client Protocol, on standard input and output."""
    from synapse.app import Synapse
    from synapse.frontends.acp.agent import serve

    flags = run_flags(mode, no_route, scope, deny_paths, allow_commands, deny_commands, allow_network, shell)
    if verbose:
        log_verbosely()

    def build(cwd: Path) -> Synapse:
        settings = Settings(flags, config=config and config.resolve(), trust=trust, cwd=cwd)
        return Synapse(cartridges or (), settings=settings, approve=(lambda _: True) if yes else None)

    asyncio.run(serve(build, model))
