"""`synapse doctor`: each media service, and whether Radarr and Sonarr could take a request."""

from __future__ import annotations

import asyncio

from synapse.cartridges.media.arr import Arr, NeedsChoice
from synapse.cartridges.media.people import quota_exceptions
from synapse.cartridges.media.plex import Plex
from synapse.cartridges.media.sabnzbd import Sabnzbd
from synapse.cartridges.media.services import MediaServices
from synapse.core.health import Check
from synapse.errors import ConfigError, ToolError
from synapse.settings import Settings


async def check(settings: Settings) -> list[Check]:
    services = MediaServices(settings)
    checks = list(await asyncio.gather(*map(_check, services.services)))
    try:
        quota_exceptions(services.options)
    except ConfigError as error:
        checks.append(Check("request quotas", "fail", str(error)))
    return checks


async def _check(service: Plex | Arr | Sabnzbd) -> Check:
    name = service.name.lower()
    try:
        detail = f"Version {await service.version()}."
        if isinstance(service, Arr):
            try:
                await service.placement(None, None)
            except NeedsChoice as choice:
                asked = " and ".join(choice.choices).replace("_", " ")
                detail += f" A moderator chooses the {asked} of each request."
            if problems := (await service.health())["problems"]:
                return Check(name, "warn", f"{detail} It reports: {'; '.join(problems)}")
        elif isinstance(service, Plex):
            await service.playback.sessions()  # Only the owner's token may.
        return Check(name, "ok", detail)
    except (ToolError, ConfigError) as error:
        return Check(name, "fail", str(error))
    finally:
        await service.close()
