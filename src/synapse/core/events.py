"""The typed events of a run. Every frontend, `--events`, SSE and the stored trace are views of them."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, Literal

if TYPE_CHECKING:
    from synapse.core.approvals import Approval

#: "running" is seen only when a run is looked up before it has ended.
Status = Literal["done", "incomplete", "waiting", "error", "running"]

_KINDS: dict[str, type[Event]] = {}


@dataclass(frozen=True, kw_only=True)
class Event:
    """The base of all events. `seq` numbers a run's stored events from 1; streamed text repeats the last number."""

    type: ClassVar[str]
    run_id: str = ""
    seq: int = 0

    def __init_subclass__(cls) -> None:
        _KINDS[cls.type] = cls

    def to_json(self) -> dict[str, Any]:
        return {"type": self.type, **vars(self)}

    @staticmethod
    def from_json(data: dict[str, Any]) -> Event:
        kind = _KINDS[data["type"]]
        return kind(**{item.name: data[item.name] for item in fields(kind) if item.name in data})


@dataclass(frozen=True, kw_only=True)
class RunStarted(Event):
    type = "run_started"
    request: str
    session_id: str
    host: str


@dataclass(frozen=True, kw_only=True)
class Text(Event):
    """A piece of a model's reply, as it streams."""

    type = "text"
    text: str


@dataclass(frozen=True, kw_only=True)
class ModelReplied(Event):
    """One model call has finished. `text` is all of what it streamed."""

    type = "model_replied"
    model: str
    text: str
    input_tokens: int
    output_tokens: int
    cost_usd: float


@dataclass(frozen=True, kw_only=True)
class ToolStarted(Event):
    """A tool call has begun. `call_id` is a path: a nested call's starts with its parent's id and "/"."""

    type = "tool_started"
    call_id: str
    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class CommandOutput(Event):
    """Whole lines that a running command has printed. Like `Text`, it is not stored."""

    type = "command_output"
    call_id: str
    text: str


@dataclass(frozen=True, kw_only=True)
class ToolFinished(Event):
    """A tool call has ended. `output` is its value or error; a long one is truncated text."""

    type = "tool_finished"
    call_id: str
    tool: str
    status: str
    effect: str
    output: Any
    elapsed_ms: float


@dataclass(frozen=True, kw_only=True)
class ApprovalAsked(Event):
    """A person is asked to approve a call or, if `kind` is "question", to answer `arguments["question"]`."""

    type = "approval"
    id: str
    tool: str
    arguments: dict[str, Any]
    effect: str
    host: str
    reason: str
    kind: str = "approval"
    preview: str = ""

    @staticmethod
    def of(approval: Approval) -> ApprovalAsked:
        """Return the event that announces an approval."""
        names = ("id", "tool", "arguments", "effect", "host", "reason", "kind", "preview")
        return ApprovalAsked(**{name: getattr(approval, name) for name in names})


@dataclass(frozen=True, kw_only=True)
class FunctionMatched(Event):
    """A function will answer with no model call. `how` is exact, template, hints or classifier."""

    type = "function_matched"
    function: str
    arguments: dict[str, Any]
    how: str


@dataclass(frozen=True, kw_only=True)
class FunctionLearned(Event):
    """A function was stored; `example` says whether the request will be replayed."""

    type = "function_learned"
    function: str
    version: int
    example: bool


@dataclass(frozen=True, kw_only=True)
class FileChanged(Event):
    type = "diff"
    path: str
    diff: str


@dataclass(frozen=True, kw_only=True)
class Plan(Event):
    """A plan or to-do list as it now stands. Each step has `text` and a `status`: pending, active or done."""

    type = "plan"
    steps: list[dict[str, str]]
    code: str = ""


@dataclass(frozen=True, kw_only=True)
class SynthEvent(Event):
    """An event of a synth's transition: a list, with its kind first."""

    type = "synth"
    event: list[Any]


@dataclass(frozen=True, kw_only=True)
class Note(Event):
    """Something that the user should know, beside the answer."""

    type = "note"
    text: str


@dataclass(frozen=True, kw_only=True)
class Result(Event):
    """The last event of a run, and what `ask()` returns."""

    type = "result"
    status: Status
    answer: str = ""
    source: Literal["function", "model"] = "model"
    function: str | None = None
    arguments: dict[str, Any] | None = field(default=None, hash=False)
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    elapsed_ms: float = 0.0
    session_id: str = ""
    error: str | None = None
    host: str = ""
    #: The model ended the run with the `done` tool.
    called_done: bool = False
