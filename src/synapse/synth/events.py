"""A synth's events. Each is a list, with its kind first."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from typing import Any


class YieldTasks(StrEnum):
    """The kinds of event."""

    MACHINE_UPDATE = "MACHINE_UPDATE"
    INPUTS = "INPUTS"
    SET_ACTIVE_OUTPUT = "SET_ACTIVE_OUTPUT"
    SET_MEMORY = "SET_MEMORY"
    MODEL_CONFIG = "MODEL_CONFIG"
    CHUNK = "CHUNK"
    JQ = "jq"
    TOOL_OUTPUT = "TOOL_OUTPUT"
    OUTPUT_VALIDATION_SUCCEEDED = "OUTPUT_VALIDATION_SUCCEEDED"
    OUTPUT_COMPLETED = "OUTPUT_COMPLETED"
    TRANSITION_COMPLETED = "TRANSITION_COMPLETED"
    OUTPUT_VALIDATION_FAILED = "OUTPUT_VALIDATION_FAILED"
    FAILED = "FAILED"


Emit = Callable[[list[Any]], None]


class Record(dict[str, Any]):
    """JSON data whose keys can also be read as attributes, like the transition that it describes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None
