"""A synth's events, and the list form in which they are published."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar

from synapse.core.events import Event, SynthEvent, Text
from synapse.synth.memory import as_json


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
    RETRY = "RETRY"
    FAILURE_HANDLED = "FAILURE_HANDLED"


@dataclass
class TransitionEvent:
    """Something that happened in a transition."""

    kind: ClassVar[YieldTasks]

    def to_list(self) -> list[Any]:
        """Return the published form: the kind, then each field."""
        return [self.kind, *vars(self).values()]


@dataclass
class MachineUpdate(TransitionEvent):
    kind = YieldTasks.MACHINE_UPDATE
    transitions: list[Any]
    memory: dict[str, Any]
    state: str
    trigger: str


@dataclass
class InputsRead(TransitionEvent):
    kind = YieldTasks.INPUTS
    inputs: dict[str, Any]


@dataclass
class OutputStarted(TransitionEvent):
    kind = YieldTasks.SET_ACTIVE_OUTPUT
    key: str


@dataclass
class MemorySet(TransitionEvent):
    kind = YieldTasks.SET_MEMORY
    key: str
    value: Any


@dataclass
class ModelChosen(TransitionEvent):
    kind = YieldTasks.MODEL_CONFIG
    key: str
    config: dict[str, Any]


@dataclass
class ReplyChunk(TransitionEvent):
    kind = YieldTasks.CHUNK
    key: str
    text: str
    cost_usd: float
    tokens: int
    stage: str
    model: str


@dataclass
class JqResult(TransitionEvent):
    kind = YieldTasks.JQ
    key: str
    value: Any


@dataclass
class ToolReturned(TransitionEvent):
    kind = YieldTasks.TOOL_OUTPUT
    key: str
    value: Any


@dataclass
class ReplyAccepted(TransitionEvent):
    kind = YieldTasks.OUTPUT_VALIDATION_SUCCEEDED
    key: str


@dataclass
class ReplyRejected(TransitionEvent):
    kind = YieldTasks.OUTPUT_VALIDATION_FAILED
    key: str


@dataclass
class OutputCompleted(TransitionEvent):
    kind = YieldTasks.OUTPUT_COMPLETED
    key: str


@dataclass
class TransitionCompleted(TransitionEvent):
    kind = YieldTasks.TRANSITION_COMPLETED
    trigger: str


@dataclass
class OutputFailed(TransitionEvent):
    kind = YieldTasks.FAILED
    key: str
    reason: str


@dataclass
class OutputRetried(TransitionEvent):
    kind = YieldTasks.RETRY
    key: str
    number: int
    seconds: float
    reason: str


@dataclass
class FailureHandled(TransitionEvent):
    kind = YieldTasks.FAILURE_HANDLED
    key: str
    reason: str
    trigger: str


Emit = Callable[[TransitionEvent], None]


@dataclass(frozen=True, kw_only=True)
class SynthText(Text):
    """A `CHUNK` or `jq` event within a run. Like all streamed text it is not stored; `SET_MEMORY` follows."""

    type = "synth_text"
    event: list[Any]


class RunEventConverter:
    """Converts a synth's events to those of its run. `redact` makes JSON data with secrets masked.

    Most events repeat values of memory, so a value is masked again only when it has changed.
    """

    def __init__(self, redact: Callable[[Any], Any]) -> None:
        self._redact = redact
        #: By key: what tells whether the value has changed, and the key and value as they are published.
        self._known: dict[str, tuple[tuple[type, str], dict[str, Any]]] = {}

    def convert(self, event: TransitionEvent) -> Event:
        """Return the run's event, which shares no mutable value with memory."""
        kind = event.kind.value
        match event:
            # The names and forms in these come from the definition, which any user of the synth may read.
            case OutputStarted() | OutputCompleted() | TransitionCompleted():
                return SynthEvent(event=[kind, *vars(event).values()])
            case MachineUpdate():
                memory = self._masked(event.memory)
                return SynthEvent(event=[kind, event.transitions, memory, event.state, event.trigger])
            case InputsRead():
                return SynthEvent(event=[kind, self._masked(event.inputs)])
            case MemorySet():
                return SynthEvent(event=[kind, event.key, *self._masked({event.key: event.value}).values()])
        published = self._redact(event.to_list())
        if isinstance(event, ReplyChunk | JqResult):
            return SynthText(text=published[2] if isinstance(event, ReplyChunk) else "", event=published)
        return SynthEvent(event=published)

    def _masked(self, values: Mapping[str, Any]) -> dict[str, Any]:
        masked: dict[str, Any] = {}
        for key, value in values.items():
            content = type(value), value if isinstance(value, str) else as_json(value)
            if (known := self._known.get(key)) is None or known[0] != content:
                known = self._known[key] = content, self._redact({key: value})
            masked |= known[1]
        return masked


class Record(dict[str, Any]):
    """JSON data whose keys can also be read as attributes, like the transition that it describes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None
