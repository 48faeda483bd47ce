"""Makes ids for tool calls, and parses their arguments."""

from __future__ import annotations

import json
import uuid
from typing import Any

CUT_OFF = "the arguments were cut off, or are not a JSON object. Send them whole, and shorter if need be."


def new_call_id() -> str:
    return f"call_{uuid.uuid4().hex[:16]}"


def parse_arguments(given: Any) -> dict[str, Any] | None:
    """Parse a call's arguments, or return None. Broken JSON is not repaired, since a guess could do harm."""
    try:
        # Twice, because some servers encode the JSON text as a JSON string.
        for _ in range(2):
            if isinstance(given, str):
                given = json.loads(given.strip() or "{}", strict=False)
    except (ValueError, RecursionError):
        return None
    return {} if given is None else given if isinstance(given, dict) else None
