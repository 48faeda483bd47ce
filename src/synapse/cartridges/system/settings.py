"""Where the system cartridge finds logs."""

from pathlib import Path
from typing import Literal

from synapse.settings import Section, setting


class SystemSettings(Section):
    """Logs"""

    log_roots: tuple[str, ...] = setting(
        "SYNAPSE_LOG_ROOTS",
        default=("/var/log",),
        doc="Folders that the log tools may read, beside the scope.",
    )
    journal_directory: Path | None = setting(
        "SYNAPSE_JOURNAL_DIRECTORY",
        doc="A folder of journal files to read, such as the host's in a container. Unset: this machine's.",
    )
    read_role: Literal["admin", "moderator"] = setting(
        "SYNAPSE_SYSTEM_READ_ROLE",
        default="admin",
        doc="The least role that may use the system tools that only read: disks, processes, services and logs.",
    )
