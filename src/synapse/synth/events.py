"""A synth's events. Each is a list, with its kind first."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from synapse.core.events import Event, SynthEvent, Text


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


@dataclass(frozen=True, kw_only=True)
class SynthText(Text):
    """A `CHUNK` or `jq` event within a run. Like all streamed text it is not stored; `SET_MEMORY` follows."""

    type = "synth_text"
    event: list[Any]


def run_event(event: list[Any], plain: Callable[[Any], Any]) -> Event:
    """A synth's event as an event of its run. `plain` makes JSON data of it, with secrets masked."""
    kind, event = event[0], plain(event)
    if kind in (YieldTasks.CHUNK, YieldTasks.JQ):
        return SynthText(text=event[2] if kind is YieldTasks.CHUNK else "", event=event)
    return SynthEvent(event=event)


class Record(dict[str, Any]):
    """JSON data whose keys can also be read as attributes, like the transition that it describes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None
