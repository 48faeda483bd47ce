"""`synapse discord`."""

from __future__ import annotations

import asyncio
import importlib.util

from synapse.errors import MissingExtra
from synapse.frontends.cli.options import Cartridges, Config, Trust, Verbose, open_synapse


def discord(
    config: Config = None, cartridges: Cartridges = None, trust: Trust = False, verbose: Verbose = False
) -> None:
    """Run the Discord bot, with its requests and its watchdog. It needs no other process."""
    if importlib.util.find_spec("discord") is None:
        raise MissingExtra("The Discord bot", "media")
    from synapse.frontends.discord.bot import run_bot

    asyncio.run(run_bot(open_synapse(config, cartridges, trust, verbose)))
