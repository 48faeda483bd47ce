"""Decides whether a function answers a request, and learns from the requests that a model answers."""

from __future__ import annotations

import asyncio
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import sqlalchemy as sa

from synapse.core import Caller, Context
from synapse.core.events import Note
from synapse.core.run import HandlerResult
from synapse.core.threads import in_thread
from synapse.errors import SynapseError
from synapse.functions import repository
from synapse.functions.executor import FunctionExecutor
from synapse.functions.queries import for_caller
from synapse.functions.tokenizer import phrase_key
from synapse.functions.types import Ranked
from synapse.reuse import match_log
from synapse.reuse.matching.examples import Match, settle_match
from synapse.reuse.matching.synonyms import accepted, bind_worded
from synapse.reuse.replay import replay
from synapse.reuse.settings import FunctionSettings
from synapse.reuse.tools import audience_of, lesson_of
from synapse.settings import Settings
from synapse.store.batch_writer import BatchWriter

if TYPE_CHECKING:
    from synapse.reuse.learner import Learner

T = TypeVar("T")
log = logging.getLogger(__name__)

#: How long a closing process goes on reading a backlog of examples.
_CLOSING_SECONDS = 2.0


class Matcher:
    """The part of `Functions` that runs use. Training is one background task, which `close` waits for."""

    def __init__(self, settings: Settings, writer: BatchWriter) -> None:
        self.runner = FunctionExecutor(writer)
        self._settings = settings
        self._writer = writer
        self._db = writer.db
        self._engine: Learner | None = None
        self._starting = asyncio.Lock()
        self._turns = asyncio.Semaphore(2)
        self._tasks: set[asyncio.Task[None]] = set()
        self._used: set[tuple[int, Caller]] = set()
        self._training = self._due = False
        self._deadline = float("inf")

    async def _with_engine(self, work: Callable[[Learner], T]) -> T:
        loop = asyncio.get_running_loop()

        def start() -> Learner:
            from synapse.reuse.learner import Learner

            return Learner(self._settings, self._db, loop)

        async with self._starting:
            engine = self._engine = self._engine or await in_thread(start)
        return await in_thread(work, engine)

    async def _in_turn(self, work: Callable[[Learner], T]) -> T:
        """Requests queue here, not as threads at the catalog's lock. A hosted embedder is waited for side by side."""
        if self._engine and not self._engine.is_local:
            return await self._with_engine(work)
        async with self._turns:
            return await self._with_engine(work)

    async def settle(self) -> None:
        """Waits for the learning that is under way."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def close(self) -> None:
        self._deadline = time.monotonic() + _CLOSING_SECONDS
        try:
            if self._engine and self._engine.has_work:
                self._train_soon()
            await self.settle()
        finally:
            if self._engine and self._engine.embedder:
                await self._engine.embedder.close()
            await self.runner.sandbox.close()

    async def match(self, context: Context) -> Match | None:
        """The function that accounts for the context's whole request. The decision is a step."""
        audience, request = audience_of(context), context.run.request

        async def decide() -> dict[str, Any] | None:
            match = await self._db.read(lambda c: bind_worded(c, request, audience, self.runner.draws))
            match = match or accepted(await self._classify(context), request, audience)
            if match and (error := match.version.last_error):
                version = replace(
                    match.version, last_error=for_caller(match.version, context.caller).last_error
                )
                trouble = version.last_error or "" if match.trouble == error else match.trouble
                match = replace(match, version=version, trouble=trouble)
            return match.to_json() if match else None

        decided = await context.step("match", decide)
        return Match.from_json(decided) if decided else None

    async def _classify(self, context: Context) -> Match | None:
        audience, request, notes = audience_of(context), context.run.request, match_log.notes_of(context)
        if not self._settings.reuse.error_budget or context.gate.redacted_json(request) != request:
            return None

        def classify(engine: Learner) -> Match | None:
            guess, checked = engine.guess(request, audience)
            notes.accepted = checked is not None
            notes.guess, notes.embedder = guess, engine.embedder.name if engine.embedder else ""
            if not guess or checked is None or match_log.lot(context, "check") < checked:
                return None
            with self._db.reading() as connection:
                call = (
                    repository.with_records(connection, guess.versions),
                    guess.arguments,
                    "classifier",
                    None,
                )
                return settle_match(connection, phrase_key(request), audience, self.runner.draws, *call)

        return await self._in_turn(classify) if await self._db.read(repository.has_functions) else None

    async def replay(self, context: Context, match: Match) -> HandlerResult | Match:
        """Runs a trusted match. It comes back, with its trouble, if a model should take over."""
        ending = await replay(context, self.runner, match)
        if match.how == "classifier" and isinstance(ending, HandlerResult):
            match_log.log_trial(self._writer, context, None)
        return ending

    async def shortlist(self, context: Context, limit: int = 5) -> list[Ranked]:
        """The functions to show a model with the context's request."""
        if not await self._db.read(repository.has_functions):
            return []
        request, lot = context.gate.redacted_json(context.run.request), match_log.lot(context, "ranker")
        ranking = await self._in_turn(lambda e: e.rank(request, audience_of(context), limit, None, lot))
        match_log.notes_of(context).ranking = ranking
        return ranking.best

    async def review(self, context: Context, answer: HandlerResult) -> None:
        """Learns from a model's answer. All but a few rows of it happens after the answer is given."""
        if not lesson_of(context).stands_alone:
            return
        from synapse.reuse import trace_to_function

        async def learn() -> None:
            match_log.log_trial(self._writer, context, answer)
            match_log.log_choice(self._writer, context, answer)
            record = trace_to_function.recording(context, answer, time.time())

            distills = self._settings.section(FunctionSettings).distill and not context.run.fresh
            runs: list[Any] = []

            def settle(connection: sa.Connection) -> None:
                if taught := match_log.settle(connection, context, record):
                    used.add(taught)
                elif record and distills:
                    runs[:] = trace_to_function.claim(connection, context, record)

            async def distill() -> None:
                await trace_to_function.distill(self._db, self.runner, context, runs)
                self._train_soon()

            used = {guess.versions[0].function_id} if (guess := match_log.notes_of(context).guess) else set()
            self._writer.defer(settle)
            await self._writer.flush()
            self._used |= {(function_id, context.caller) for function_id in used}
            if self._engine:
                self._train_soon()
            if runs:
                context.emit(Note(text=trace_to_function.NOTE))
                self._in_background(distill)

        await context.step("review", learn)

    def _train_soon(self) -> None:
        async def train() -> None:
            try:
                while self._due:
                    used, self._used, self._due = self._used, set(), False
                    await self._with_engine(lambda e: e.catch_up(lambda: time.monotonic() < self._deadline))
                    await self._with_engine(partial(_keep_up, used))
            finally:
                self._training = False

        self._due = True
        if not self._training:
            self._training = True
            self._in_background(train)

    def _in_background(self, work: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                await work()
            except SynapseError as error:
                log.debug("Nothing was learned: %s", error)
            except Exception:
                log.exception("Learning failed")

        # A context of its own, so that it is no part of the durable step that began it.
        task = asyncio.create_task(run(), context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def _keep_up(used: set[tuple[int, Caller]], engine: Learner) -> None:
    engine.keep_up(used)
