"""`Synapse`: wires everything together, and answers requests."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from synapse import errors
from synapse.agent import dispatch
from synapse.agent.loop import Agent
from synapse.cartridges.deps import CartridgeDeps
from synapse.cartridges.loading import load_cartridges
from synapse.core import LOCAL, Approve, Caller, Cartridge, Context, Event, Result, RunRequest
from synapse.core.checkpoints import Checkpointer, NoCheckpointer, Rehearsal
from synapse.core.context import AskUser
from synapse.core.events import RunStarted
from synapse.core.registry import CORE, ToolRegistry
from synapse.core.run import HandlerResult, new_id
from synapse.core.state import RunState
from synapse.core.usage import Budget
from synapse.models import ModelRegistry
from synapse.models.messages import Message
from synapse.policy.audit import AuditLog
from synapse.policy.gate import Gate
from synapse.policy.scope import Scope
from synapse.policy.secrets import Secrets
from synapse.reuse import Functions
from synapse.reuse.matching.examples import Match
from synapse.runs.sessions import RunRecorder, Sessions
from synapse.settings import Settings
from synapse.store import Database
from synapse.store.batch_writer import BatchWriter
from synapse.store.cache import Cache

if TYPE_CHECKING:
    from synapse.knowledge.knowledge_base import KnowledgeBase
    from synapse.synth.service import Synths

log = logging.getLogger(__name__)

Listener = Callable[[Event], None]


class Synapse:
    """The agent. Use it as `async with Synapse() as synapse`.

    `cartridges` are objects, names or files, loaded beside the built-in ones unless `builtins` is false.
    `approve` decides the calls that ask; without it they end the run as `incomplete`.
    """

    def __init__(
        self,
        cartridges: Iterable[Cartridge | str | Path] = (),
        *,
        builtins: bool = True,
        approve: Approve | None = None,
        ask_user: AskUser | None = None,
        settings: Settings | None = None,
    ) -> None:
        if settings is None:
            settings = Settings()
            for warning in settings.warnings:
                log.warning(warning)
        self.settings = settings
        self.approve = approve
        self.ask_user = ask_user
        self.secrets = Secrets(settings.variables())
        self.scope = Scope(settings)
        self.db = Database(settings)
        self.writer = BatchWriter(self.db)
        self.audit = AuditLog(self.writer)
        self.cache = Cache(settings)
        self.sessions = Sessions(self.writer, self.scope.workspace, self.cache)
        self.registry = ToolRegistry()
        self.gate = Gate(self.registry, self.audit, self.secrets, settings.agent.tool_timeout)
        self.models = ModelRegistry(settings)
        self.functions = Functions(settings, self.writer, self.registry, self.scope.workspace.id)
        self.agent = Agent(settings, self.models, self.functions)

        core = Cartridge(CORE)
        self.functions.add_tools(core)
        self.agent.add_tools(core)
        self.services = CartridgeDeps(
            settings, self.db, self.secrets, self.models, self.agent, lambda: self.knowledge
        )
        for cartridge in (core, *load_cartridges(self.services, cartridges, builtins=builtins)):
            self.registry.add(cartridge)
        if settings.table("synths"):
            from synapse.synth.cartridge import synth_cartridge

            self.registry.add(synth_cartridge(lambda: self.synths))
        self._opened: contextlib.AsyncExitStack | None = None

    @cached_property
    def knowledge(self) -> KnowledgeBase:
        """What has been ingested: `ingest`, `search`, `origins`, `remove`."""
        from synapse.knowledge.knowledge_base import KnowledgeBase

        knowledge = KnowledgeBase(self.db, self.settings)
        if self._opened:
            self._opened.push_async_callback(knowledge.close)
        return knowledge

    @cached_property
    def synths(self) -> Synths:
        """The configured synths and their stored instances."""
        from synapse.synth.service import Synths

        synths = Synths(self)
        if self._opened:
            self._opened.push_async_callback(synths.close)
        return synths

    async def __aenter__(self) -> Self:
        async with contextlib.AsyncExitStack() as stack:
            for close in (
                self.db.close,
                self.cache.close,
                self._flush,
                self.models.close,
                self.functions.close,
            ):
                stack.push_async_callback(close)
            for cartridge in self.registry.cartridges:
                if cartridge.close:
                    stack.push_async_callback(cartridge.close)
            await self.db.open()
            await self.functions.open()
            self._opened = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        if stack := self._opened:
            self._opened = None
            await stack.aclose()

    async def _flush(self) -> None:
        with contextlib.suppress(errors.StoreError):  # The run whose rows these are has reported it.
            await self.writer.flush()

    async def ask(
        self,
        request: str,
        *,
        session: str | None = None,
        caller: Caller = LOCAL,
        context: str = "",
        fresh: bool = False,
        plan: bool = False,
        model: str | None = None,
        listener: Listener | None = None,
    ) -> Result:
        """Answers a request, in a new session unless one is given. A failure is a result, not an exception."""
        strategy = "plan" if plan else "loop"
        try:
            run = RunRequest(request, caller, new_id(), session or new_id(), context, fresh, model, strategy)
        except errors.RequestError as error:
            return _tell(listener, Result(status="error", error=str(error), run_id=new_id()))
        return await self.execute(run, listener=listener, new_session=not session)

    async def stream(self, request: str, **options: Any) -> AsyncIterator[Event]:
        """`ask`, as events; the last is the result. Leaving early cancels the run."""
        queue: asyncio.Queue[Event | None] = asyncio.Queue()
        task = asyncio.create_task(self.ask(request, listener=queue.put_nowait, **options))
        task.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while event := await queue.get():
                yield event
            await task
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def execute(
        self,
        run: RunRequest,
        *,
        steps: Checkpointer | None = None,
        approve: Approve | None = None,
        listener: Listener | None = None,
        new_session: bool = False,
        work: Callable[[Context], Awaitable[HandlerResult]] | None = None,
        state: RunState | None = None,
    ) -> Result:
        """Carries out a run and stores it. `work` takes the place of answering its request.

        To resume a run, call this again with steps that remember their results.
        """
        started = time.perf_counter()
        self._require_open()
        if work is None and run.strategy == "synth":
            work = self.synths.answer
        durable = steps is not None and steps.durable
        try:
            if not new_session:
                await self.sessions.check_owner(run)
            earlier = await self.sessions.resume(run) if durable else []
        except (errors.NotFound, errors.StoreError) as error:
            if durable and isinstance(error, errors.StoreError):
                raise
            return _tell(listener, Result(status="error", error=str(error), run_id=run.id))
        trace = RunRecorder(self.writer, run, listener, earlier)
        context = self.context(run, steps=steps, approve=approve, emit=trace.emit)
        context = replace(context, state=state or context.state)
        self._begin(run, trace, announce=not earlier)

        def record(message: Message) -> None:
            trace.add_message(message.to_json())

        try:
            sessions = None if new_session else self.sessions
            ending: HandlerResult | Exception = await (
                work(context) if work else dispatch.answer(self.agent, context, sessions, record)
            )
        except asyncio.CancelledError:
            if not durable:  # A durable run is taken up again, or cancelled, by whoever drives it.
                await self._finish(context, trace, errors.RunStopped("Interrupted."), started, listener)
            raise
        except Exception as error:
            if durable and isinstance(error, errors.StoreError):
                raise
            ending = error
        return await self._finish(context, trace, ending, started, listener)

    async def repeat(
        self,
        run: RunRequest,
        *,
        listener: Listener | None = None,
        new_session: bool = False,
        missed: Callable[[Rehearsal], None] | None = None,
    ) -> Result | None:
        """Answers a run only if a function that just reads can. Otherwise it stores no run, and returns None.

        If no function fits at all, `missed` is given the steps that found that out.
        """
        started = time.perf_counter()
        self._require_open()
        if not new_session:
            await self.sessions.check_owner(run)
        held: list[Event] = []
        rehearsal = Rehearsal()
        root = replace(self.context(run, emit=held.append), approve=None, state=rehearsal.state)
        context = root.child("repeat")
        match = await self._match(replace(root, steps=rehearsal), new_session)
        if match is None and missed:
            missed(rehearsal)
        if match is None or not match.trusted or match.version.effect != "read":
            return None
        ending: HandlerResult | Match | Exception
        try:
            ending = await self.functions.replay(context, match)
        except errors.ApprovalNeeded:
            return None
        except errors.FunctionError as error:
            ending = error
        if isinstance(ending, Match):
            return None
        trace = RunRecorder(self.writer, run, listener)
        self._begin(run, trace, announce=True)
        for event in held:
            trace.emit(event)
        return await self._finish(context, trace, ending, started, listener)

    async def match(self, run: RunRequest) -> Match | None:
        """The function that fits a run's request. Nothing is run."""
        return await self._match(self.context(run), new_session=False)

    async def _match(self, context: Context, new_session: bool) -> Match | None:
        alone = await dispatch.stands_alone(context, None if new_session else self.sessions)
        return await dispatch.find_match(self.agent, context, alone)

    def context(
        self,
        run: RunRequest,
        *,
        steps: Checkpointer | None = None,
        approve: Approve | None = None,
        emit: Listener | None = None,
    ) -> Context:
        """A root context, from which tools can be called through the gate."""
        return Context(
            run=run,
            gate=self.gate,
            scope=self.scope,
            budget=Budget(self.settings.agent.max_iterations, self.settings.agent.max_cost_usd),
            emit=emit or (lambda _: None),
            prompt_model=self.agent.complete,
            steps=steps or NoCheckpointer(),
            approve=approve or self.approve,
            ask_user=self.ask_user,
        )

    async def answer(self, context: Context) -> HandlerResult:
        """Answers the context's request inside a run that is under way: by reuse, else with a model."""
        return await dispatch.answer(self.agent, context)

    def _require_open(self) -> None:
        if self._opened is None:
            raise errors.SynapseError("Synapse is not open. Use `async with Synapse() as synapse`.")

    def _begin(self, run: RunRequest, trace: RunRecorder, *, announce: bool) -> None:
        request = self.gate.redacted_json(run.request)
        self.sessions.begin(run, request)
        if announce:
            trace.emit(RunStarted(request=request, session_id=run.session_id, host=self.settings.host))

    async def _finish(
        self,
        context: Context,
        trace: RunRecorder,
        ending: HandlerResult | Exception,
        started: float,
        listener: Listener | None,
    ) -> Result:
        run, spent = context.run, context.budget
        result = _result(ending)
        result = replace(
            result,
            answer=self.gate.redacted_json(result.answer),
            error=self.gate.redacted_json(result.error),
            source="function" if trace.matched and not spent.started else result.source,
            model_calls=spent.model_calls,
            input_tokens=spent.input_tokens,
            output_tokens=spent.output_tokens,
            cost_usd=round(spent.cost_usd, 8),
            elapsed_ms=round((time.perf_counter() - started) * 1000, 1),
            run_id=run.id,
            session_id=run.session_id,
            host=self.settings.host,
        )
        if result.status == "done" and not trace.has_messages:
            trace.add_message(Message("user", self.gate.redacted_json(run.request)).to_json())
            trace.add_message(Message("assistant", result.answer or "Done.").to_json())
        result = replace(result, seq=trace.store(result).seq)
        self.sessions.finish(result)
        try:
            await self.writer.flush()
        except errors.StoreError as error:
            if context.steps.durable:
                raise
            result = replace(result, status="error", error=f"The run could not be stored. {error}")
        return _tell(listener, result)


def _result(ending: HandlerResult | Exception) -> Result:
    if isinstance(ending, HandlerResult):
        known = {name: value for name, value in vars(ending).items() if name != "text"}
        return Result(status="done", answer=ending.text, **known)
    if isinstance(ending, errors.ApprovalPending):
        return Result(status="waiting", answer=str(ending))
    if isinstance(ending, errors.RunStopped):
        return Result(status="incomplete", answer=ending.partial, error=str(ending))
    log.debug("The run failed", exc_info=ending)
    known_kind = isinstance(ending, errors.SynapseError)
    return Result(status="error", error=str(ending) if known_kind else f"{type(ending).__name__}: {ending}")


def _tell(listener: Listener | None, result: Result) -> Result:
    if listener:
        listener(result)
    return result
