"""The system cartridge."""

from synapse.cartridges.services import Services
from synapse.kernel import Cartridge


def load(services: Services) -> list[Cartridge]:
    return []
