"""`Context`: the run as a tool, the loop or a synth sees it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from synapse.core.checkpoints import Checkpointer, NoCheckpointer
from synapse.core.state import RunState

if TYPE_CHECKING:
    from synapse.core.approvals import Approval, Approve
    from synapse.core.callers import Caller
    from synapse.core.events import Event
    from synapse.core.grants import Grant
    from synapse.core.run import RunRequest
    from synapse.core.tool_result import ToolResult
    from synapse.core.tools import Tool
    from synapse.core.usage import Budget
    from synapse.policy.gate import Gate
    from synapse.policy.scope import Scope

T = TypeVar("T")

#: Puts a question, with any suggested answers, to the user.
AskUser = Callable[[str, Sequence[str]], Awaitable[str]]
#: Asks the run's model for a reply to one prompt, as JSON if a schema is given.
PromptModel = Callable[["Context", str, Mapping[str, Any] | None], Awaitable[str]]


class Transcript(Protocol):
    """The stored messages of the conversation that a run is a turn of."""

    def add_message(self, body: dict[str, Any]) -> None: ...

    async def earlier_messages(self, most: int) -> list[dict[str, Any]]: ...


@dataclass(frozen=True)
class Context:
    """A run's services and a key prefix. Steps and calls made from it get numbered keys under that prefix.

    Work that runs concurrently takes a `child` each, so that the numbers do not depend on timing.
    """

    run: RunRequest
    gate: Gate
    scope: Scope
    budget: Budget
    emit: Callable[[Event], None]
    #: Asks the run's model for a plain reply; use `complete`.
    prompt_model: PromptModel
    steps: Checkpointer = field(default_factory=NoCheckpointer)
    approve: Approve | None = None
    #: Asks someone who is there now, while the call waits in this process. None on the server.
    ask_user: AskUser | None = None
    #: Stores a question and raises `ApprovalPending` until it is answered. Use `policy.questions.ask`.
    store_question: Callable[[Approval], Awaitable[str | None]] | None = None
    #: Awaited by the gate before each call that is not a read. It raises to refuse the call.
    before_write: Callable[[Context], Awaitable[None]] | None = None
    #: Approvals that were given in advance.
    grants: tuple[Grant, ...] = ()
    #: Whether an approver may change a call's arguments. Only a synth's own calls allow it.
    allows_edits: bool = False
    #: Returns the caller with the role that they have now, or None if their token is no longer valid.
    verify_caller: Callable[[Caller], Awaitable[Caller | None]] | None = None
    #: None for work that is not a turn of a conversation.
    transcript: Transcript | None = None
    #: The server is trying the run without a worker. Anything but a read-only repeat raises `NeedsWorker`.
    tentative: bool = False
    state: RunState = field(default_factory=RunState)
    #: Every finished call of the run, with its key.
    calls: list[tuple[str, ToolResult]] = field(default_factory=list)
    key: str = ""
    _made: Counter[str] = field(default_factory=Counter, repr=False)

    @property
    def caller(self) -> Caller:
        return self.run.caller

    def child(self, name: str, **changes: Any) -> Context:
        """Return a context under a new key, with any fields changed."""
        self._made[name] += 1
        key = f"{self.key}/{name}.{self._made[name]}".removeprefix("/")
        return replace(self, key=key, _made=Counter(), **changes)

    def step(self, name: str, work: Callable[[], Awaitable[T]]) -> Awaitable[T]:
        """Do `work` once, however often the run resumes. Its result must be JSON data."""
        return self.steps.run(self.child(name).key, work)

    async def announce(self, event: Event) -> None:
        """Emit an event once, however often the run resumes. Inside a step, use `emit`."""

        async def emit() -> None:
            self.emit(event)

        await self.step(event.type, emit)

    def call(self, tool: str | Tool, arguments: Mapping[str, Any]) -> Coroutine[Any, Any, ToolResult]:
        """Call a tool through the gate. Refusals and failures are outcomes; only `RunStopped` is raised."""
        return self.gate.call(self.child(tool if isinstance(tool, str) else tool.name), tool, arguments)

    async def complete(self, prompt: str, schema: Mapping[str, Any] | None = None) -> str:
        """Return a model's reply to one prompt, charged to this run. With `schema`, ask for JSON of that form."""
        return await self.prompt_model(self, prompt, schema)
