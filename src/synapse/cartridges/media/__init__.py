"""A cartridge for each of Plex, Radarr, Sonarr and SABnzbd, and the `media` cartridge for requests."""

import re

from synapse.cartridges.deps import CartridgeDeps
from synapse.core import Cartridge

SERVICES = ("plex", "radarr", "sonarr", "sabnzbd")

_VARIABLE = re.compile(r"PLEX_(BASE_URL|TOKEN)|(SABNZBD|(RADARR|SONARR)(_[A-Z0-9]+)?)_(BASE_URL|API_KEY)")


def load(deps: CartridgeDeps) -> list[Cartridge]:
    if not any(value and _VARIABLE.fullmatch(name) for name, value in deps.settings.variables()):
        return []
    from synapse.cartridges.media.cartridge import MediaCartridge

    media = MediaCartridge(deps)
    return [*(service.cartridge() for service in media.services.services), media]
