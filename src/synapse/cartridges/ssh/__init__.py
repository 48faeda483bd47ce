"""Commands on other machines, through the user's OpenSSH."""

from synapse.cartridges.deps import CartridgeDeps
from synapse.cartridges.ssh.settings import SshSettings
from synapse.core import Cartridge


def load(services: CartridgeDeps) -> list[Cartridge]:
    if not services.settings.section(SshSettings).hosts:
        return []
    from synapse.cartridges.ssh.tool import ssh_cartridge

    return [ssh_cartridge(services.settings)]
