"""Plex, Radarr, Sonarr and SABnzbd, each a cartridge, and one more for requests and tastes."""

from synapse.cartridges.deps import CartridgeDeps
from synapse.core import Cartridge

SERVICES = ("plex", "radarr", "sonarr", "sabnzbd")

_VARIABLES = (
    *(f"{name.upper()}_BASE_URL" for name in SERVICES),
    *("PLEX_TOKEN", "RADARR_API_KEY", "SONARR_API_KEY", "SABNZBD_API_KEY"),
)


def load(services: CartridgeDeps) -> list[Cartridge]:
    if services.settings.get(*_VARIABLES) is None:
        return []
    from synapse.cartridges.media.cartridge import MediaCartridge

    household = MediaCartridge(services)
    return [*(service.cartridge() for service in household.stack.services), household]
