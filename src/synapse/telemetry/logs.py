"""The log of a server or worker: JSON lines, or text on a terminal. Secrets are masked in both."""

from __future__ import annotations

import json
import logging
import sys
from datetime import UTC, datetime

from synapse.app import Synapse
from synapse.policy.secrets import Secrets
from synapse.server.settings import ServerSettings


class _Formatter(logging.Formatter):
    def __init__(self, secrets: Secrets, as_json: bool) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
        self._secrets = secrets
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        if not self._as_json:
            return str(self._secrets.mask(super().format(record)))
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(self._secrets.mask(entry), default=str)


def start_logging(synapse: Synapse) -> None:
    """Send Synapse's log, and other libraries' warnings, to standard error."""
    style = synapse.settings.section(ServerSettings).log_format
    handler = logging.StreamHandler()
    handler.setFormatter(
        _Formatter(synapse.secrets, style == "json" or (style == "auto" and not sys.stderr.isatty()))
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("synapse").setLevel(logging.DEBUG if synapse.settings.agent.verbose else logging.INFO)
