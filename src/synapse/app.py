"""`Synapse`: wires everything together, and answers requests."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from synapse import errors
from synapse.agent import dispatch
from synapse.agent.agent import Agent
from synapse.cartridges.deps import CartridgeDeps
from synapse.cartridges.loading import load_cartridges
from synapse.core import LOCAL, Approve, Caller, Cartridge, Context, Event, Result, RunRequest, Steering
from synapse.core.context import AskUser
from synapse.core.registry import CORE, ToolRegistry
from synapse.core.run import HandlerResult, new_id
from synapse.core.state import RunState
from synapse.models import ModelRegistry
from synapse.policy.audit import AuditLog
from synapse.policy.gate import Gate
from synapse.policy.scope import Scope
from synapse.policy.secrets import Secrets
from synapse.reuse import Functions
from synapse.reuse.matching.examples import Match
from synapse.runs.recorder import Listener, RunRecorder
from synapse.runs.runner import Handler, Runner
from synapse.runs.sessions import Sessions
from synapse.settings import Settings
from synapse.store import Database
from synapse.store.batch_writer import BatchWriter
from synapse.store.cache import Cache

if TYPE_CHECKING:
    from synapse.knowledge.knowledge_base import KnowledgeBase
    from synapse.synth.service import Synths

log = logging.getLogger(__name__)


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
        self.functions = Functions(settings, self.writer, self.registry, self.scope.workspace.id, self.audit)
        self.agent = Agent(settings, self.models, self.functions, self.db)
        self.runner = Runner(settings, self.sessions, self.gate, self.scope, self.agent.complete, self)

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
        steering: Steering | None = None,
    ) -> Result:
        """Answer a request, in a new session unless one is given. A failure is a result, not an exception."""
        strategy = "plan" if plan else "loop"
        try:
            run = RunRequest(request, caller, new_id(), session or new_id(), context, fresh, model, strategy)
        except errors.RequestError as error:
            refused = Result(status="error", error=str(error), run_id=new_id())
            if listener:
                listener(refused)
            return refused
        return await self.execute(run, listener=listener, new_session=not session, steering=steering)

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
        handler: Handler | None = None,
        *,
        listener: Listener | None = None,
        new_session: bool = False,
        steering: Steering | None = None,
    ) -> Result:
        """Run a request that is already built, with `answer` unless another handler is given."""
        if self._opened is None:
            raise errors.SynapseError("Synapse is not open. Use `async with Synapse() as synapse`.")
        state = RunState(steering or Steering())
        return await self.runner.run(
            run, handler or self.answer, listener=listener, new_session=new_session, state=state
        )

    async def answer(self, context: Context) -> HandlerResult:
        """Return the default handler: fire a synth's trigger, or answer the request by reuse or with a model."""
        if context.run.strategy == "synth":
            return await self.synths.answer(context)
        return await dispatch.answer(self.agent, context)

    async def match(self, run: RunRequest) -> Match | None:
        """Return the function that fits a request. Nothing is run or stored."""
        context = self.runner.root_context(run, transcript=RunRecorder(self.sessions, run, None))
        return await dispatch.find_match(self.agent, context, await dispatch.stands_alone(context))
