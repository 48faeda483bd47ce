"""Commands on other machines, through the user's OpenSSH."""

from synapse.cartridges.services import Services
from synapse.cartridges.ssh.settings import SshSettings
from synapse.kernel import Cartridge


def load(services: Services) -> list[Cartridge]:
    if not services.settings.section(SshSettings).hosts:
        return []
    from synapse.cartridges.ssh.tool import ssh_cartridge

    return [ssh_cartridge(services.settings)]
