"""Which machines `ssh` may reach, and what it may run there."""

from pathlib import Path

from synapse.settings import Section, setting


class SshSettings(Section):
    """Other machines"""

    hosts: tuple[str, ...] = setting(
        "SYNAPSE_SSH_HOSTS",
        default=(),
        doc="Hosts for the `ssh` tool: `web1`, `deploy@db1`, `*.example.com`, or `NAME=DESTINATION`.",
    )
    allow_commands: tuple[str, ...] = setting(
        "SYNAPSE_SSH_ALLOW_COMMANDS",
        default=(),
        doc="Command patterns that may run there. Unset: diagnostics, systemctl and docker.",
    )
    log_roots: tuple[str, ...] = setting(
        "SYNAPSE_SSH_LOG_ROOTS", default=("/var/log",), doc="Folders there whose files are read unasked."
    )
    sudo: bool = setting(
        "SYNAPSE_SSH_SUDO", default=False, doc="Run approved commands that change something under `sudo -n`."
    )
    config: Path | None = setting("SYNAPSE_SSH_CONFIG", doc="An OpenSSH config file. Unset: your own.")
