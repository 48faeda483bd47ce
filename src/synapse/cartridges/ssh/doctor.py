"""Check for `synapse doctor` that the configured SSH hosts can be reached."""

import asyncio
import re

from synapse.cartridges.ssh import hosts
from synapse.cartridges.ssh.settings import SshSettings
from synapse.core.health import Check
from synapse.errors import SynapseError
from synapse.settings import Settings

_MOST_HOSTS = 20


async def check(settings: Settings) -> list[Check]:
    """Try to log in to the first few configured hosts. Glob patterns are skipped."""
    from synapse.cartridges.ssh.tool import run_on

    given = settings.section(SshSettings)

    async def probe(host: str) -> Check:
        try:
            await run_on(given, host, "true", 20)
        except SynapseError as error:
            return Check("ssh", "fail", str(error))
        return Check("ssh", "ok", f"{host} lets Synapse in.")

    named = [name for name in hosts.names(given.hosts) if not re.search(r"[*?[]", name)]
    return list(await asyncio.gather(*map(probe, named[:_MOST_HOSTS])))
