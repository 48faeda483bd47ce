"""Settings of the coding cartridge."""

from __future__ import annotations

from typing import Literal

from synapse.settings.sections import Section, setting


class CodingSettings(Section):
    """Coding"""

    sandbox: Literal["auto", "off"] = setting(
        "SYNAPSE_SANDBOX",
        default="auto",
        doc="`auto` runs commands under bubblewrap where it works. Without it, those that can run code ask.",
    )
    shell: bool = setting("SYNAPSE_SHELL", default=False, doc="Make `bash` a real shell, inside the sandbox.")
    undo_limit_mb: float = setting(
        "SYNAPSE_UNDO_LIMIT_MB",
        default=1000,
        minimum=0,
        doc="Megabytes that are copied for undo before one command or deletion. Past that, files are left alone.",
    )
    read_paths: tuple[str, ...] = setting(
        "SYNAPSE_SANDBOX_READ_PATHS",
        default=(),
        doc="Further folders that commands may read, such as a toolchain that is not on PATH.",
    )
    command_timeout: float = setting(
        "SYNAPSE_COMMAND_TIMEOUT",
        "SYNAPSE_TOOL_TIMEOUT",
        default=600,
        minimum=0.001,
        doc="Seconds that a command may take when the model gives no time-out.",
    )
    searxng_url: str | None = setting(
        "SEARXNG_URL",
        "SYNAPSE_SEARXNG_URL",
        doc="A SearXNG server for `web_search`. Unset: the `ddgs` package.",
    )
