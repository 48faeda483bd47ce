"""`Runner`: the one place where a run begins and ends, whichever frontend asks for it."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Protocol

from synapse import errors
from synapse.core import Approve, Context, Event, Result, RunRequest, ToolResult
from synapse.core.context import AskUser, PromptModel
from synapse.core.events import Note, RunStarted
from synapse.core.run import HandlerResult
from synapse.core.usage import Budget
from synapse.models.messages import Message
from synapse.policy.gate import Gate
from synapse.policy.scope import Scope
from synapse.runs.recorder import Listener, RunRecorder
from synapse.runs.sessions import Sessions
from synapse.settings import Settings

log = logging.getLogger(__name__)

#: The work of a run. A resumed run calls it again from the top, so its effects must be steps.
Handler = Callable[[Context], Awaitable[HandlerResult]]

_MAX_DIRECT_ANSWER_CHARS = 20_000


class UserPrompts(Protocol):
    """How to reach the user, for runs that bring no way of their own."""

    approve: Approve | None
    ask_user: AskUser | None


@dataclass
class ActiveRun:
    """A run in progress. Set `ending` to its answer, or to the error that it ends with."""

    context: Context
    ending: HandlerResult | Exception
    #: Set once the run has ended.
    result: Result | None = None

    def answer_with(self, text: str, function: str | None = None) -> None:
        """Set the stored answer of a run whose caller gets its value directly."""
        text = self.context.gate.secrets.mask(text)[:_MAX_DIRECT_ANSWER_CHARS]
        by_model = self.context.budget.model_calls > 0
        self.ending = HandlerResult(text, function, source="model" if by_model else "function")


class Runner:
    """Makes each run's root context, and stores the run with its events and result.

    The `overrides` of each method are fields of `Context`, such as `steps`, `approve` and `grants`.
    """

    def __init__(
        self,
        settings: Settings,
        sessions: Sessions,
        gate: Gate,
        scope: Scope,
        prompt_model: PromptModel,
        prompts: UserPrompts,
    ) -> None:
        self._settings = settings
        self._sessions = sessions
        self._gate = gate
        self._scope = scope
        self._prompt_model = prompt_model
        self._prompts = prompts

    async def run(
        self,
        run: RunRequest,
        handler: Handler,
        *,
        listener: Listener | None = None,
        new_session: bool = False,
        **overrides: Any,
    ) -> Result:
        """Run `handler` as a turn of the run's session. A failure is returned as a result.

        To resume a run, call this again with durable `steps`. With `tentative`, the handler may raise
        `NeedsWorker` or `StoreError`, which passes through and leaves no run stored.
        """
        if not new_session:
            try:
                await self._sessions.check_owner(run)
            except (errors.NotFound, errors.StoreError) as error:
                if overrides.get("tentative") or "steps" in overrides:
                    raise
                return _notify(listener, Result(status="error", error=str(error), run_id=run.id))
        active = None
        try:
            async with self.open(run, listener, turn=True, new_session=new_session, **overrides) as active:
                active.ending = await handler(active.context)
        except Exception:
            if active is None or active.result is None:
                raise
        assert active.result
        return active.result

    async def call(
        self, run: RunRequest, tool: str, arguments: Mapping[str, Any], **overrides: Any
    ) -> ToolResult:
        """Call one tool through the gate, as a run of its own."""
        async with self.open(run, **overrides) as active:
            outcome = await active.context.call(tool, arguments)
            active.answer_with(outcome.text)
            if not outcome.ok:
                active.ending = errors.ToolError(outcome.error)
        return outcome

    def record(self, run: RunRequest, error: str = "") -> None:
        """Store a run that is already over, such as an attempt that a frontend refused."""
        recorder = RunRecorder(self._sessions, run, None)
        self._begin(run, recorder, turn=False)
        result = _result_of(errors.RequestError(error) if error else HandlerResult("Done."))
        result = replace(
            result, source="function", run_id=run.id, session_id=run.session_id, host=self._settings.host
        )
        recorder.store(result)
        self._sessions.finish(result)

    @contextlib.asynccontextmanager
    async def open(
        self,
        run: RunRequest,
        listener: Listener | None = None,
        *,
        turn: bool = False,
        new_session: bool = False,
        **overrides: Any,
    ) -> AsyncIterator[ActiveRun]:
        """Store the body of an `async with` as a run. An exception ends the run, and is raised again.

        Only a `turn` belongs to a conversation. A durable run that is interrupted, or loses the store, is
        left unfinished for its next attempt.
        """
        started = time.perf_counter()
        context = self.root_context(run, **overrides)
        durable = context.steps.durable
        earlier = await self._sessions.resume(run) if durable else []
        recorder = RunRecorder(self._sessions, run, listener, earlier, new_session=new_session)
        held: list[Event] = []
        context = replace(context, emit=recorder.emit, transcript=recorder if turn else None)
        if context.tentative:
            # Its own key prefix keeps its audit entries apart from those of the worker that may take over.
            context = context.child("repeat", emit=held.append, approve=_hand_over, prompt_model=_hand_over)
        elif not earlier:
            self._begin(run, recorder, turn)
        active = ActiveRun(context, HandlerResult("", source="function"))

        async def finish() -> None:
            if context.tentative:
                self._begin(run, recorder, turn)
                for event in held:
                    recorder.emit(event)
            active.result = _notify(listener, await self._finish(active, recorder, started, listener))

        try:
            yield active
        except asyncio.CancelledError:
            if not durable:
                active.ending = errors.RunStopped("Interrupted.")
                await finish()
            raise
        except Exception as error:
            lost_store = isinstance(error, errors.StoreError) and (durable or context.tentative)
            if not (isinstance(error, errors.NeedsWorker) or lost_store):
                active.ending = error
                await finish()
            raise
        await finish()

    def root_context(self, run: RunRequest, **overrides: Any) -> Context:
        """Make a run's root context. It stores nothing on its own, so use it only to inspect, as a dry run does."""
        limits = self._settings.agent
        defaults: dict[str, Any] = {
            "budget": Budget(limits.max_iterations, limits.max_cost_usd),
            "emit": lambda _event: None,
            "approve": self._prompts.approve,
            "ask_user": self._prompts.ask_user,
        }
        return Context(run, self._gate, self._scope, prompt_model=self._prompt_model, **defaults | overrides)

    def _begin(self, run: RunRequest, recorder: RunRecorder, turn: bool) -> None:
        request = self._gate.redacted_json(run.request)
        self._sessions.begin(run, request, turn=turn)
        recorder.emit(RunStarted(request=request, session_id=run.session_id, host=self._settings.host))

    async def _finish(
        self, active: ActiveRun, recorder: RunRecorder, started: float, listener: Listener | None
    ) -> Result:
        context, redacted = active.context, self._gate.redacted_json
        run, result = context.run, _result_of(active.ending)
        asked_model = context.budget.started or context.budget.model_calls
        without_model = not asked_model and (recorder.function_matched or result.status == "waiting")
        result = replace(
            result,
            answer=redacted(result.answer),
            error=redacted(result.error),
            source="function" if without_model else result.source,
            elapsed_ms=round((time.perf_counter() - started) * 1000, 1),
            run_id=run.id,
            session_id=run.session_id,
            host=self._settings.host,
            **recorder.usage,
        )
        if result.status == "done" and context.transcript and not recorder.message_count:
            recorder.add_message(Message("user", redacted(run.request)).to_json())
            recorder.add_message(Message("assistant", result.answer or "Done.").to_json())
        result = replace(result, seq=recorder.store(result).seq)
        self._sessions.finish(result)
        try:
            await self._sessions.writer.flush()
        except errors.StoreError as error:
            if context.steps.durable:
                raise
            text = f"The run could not be stored. {error}"
            if any(call.wrote for _, call in context.calls):
                return replace(result, status="error", error=text)
            if listener:  # The run only read, so its answer stands.
                listener(Note(text=text, run_id=run.id, seq=result.seq - 1))
        return result


def _hand_over(*_: object) -> NoReturn:
    raise errors.NeedsWorker


def _result_of(ending: HandlerResult | Exception) -> Result:
    if isinstance(ending, HandlerResult):
        known = {name: value for name, value in vars(ending).items() if name != "text"}
        return Result(status="done", answer=ending.text, **known)
    if isinstance(ending, errors.ApprovalPending):
        return Result(status="waiting", answer=str(ending))
    if isinstance(ending, errors.RunStopped):
        return Result(status="incomplete", answer=ending.partial, error=str(ending))
    log.debug("The run failed", exc_info=ending)
    if not isinstance(ending, errors.SynapseError):
        return Result(status="error", error=f"{type(ending).__name__}: {ending}")
    stopped = isinstance(ending.__cause__, errors.RunStopped)
    return Result(status="incomplete" if stopped else "error", error=str(ending))


def _notify(listener: Listener | None, result: Result) -> Result:
    if listener:
        listener(result)
    return result
