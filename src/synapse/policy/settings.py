"""Settings for web pages and commands."""

from __future__ import annotations

from synapse.settings.sections import Section, setting


class NetworkSettings(Section):
    """Web pages"""

    private_hosts: tuple[str, ...] = setting(
        "SYNAPSE_ALLOW_PRIVATE_HOSTS",
        default=(),
        doc="Private hosts that may be fetched: names (`*.corp`), `host:port`, networks (`10.0.0.0/8`) or `*`.",
    )


class CommandSettings(Section):
    """Commands"""

    builtin: bool = setting(
        "SYNAPSE_BUILTIN_COMMANDS",
        default=True,
        doc="Allow the built-in list of commands and the project's scripts, beside `SYNAPSE_ALLOW_COMMANDS`.",
    )
