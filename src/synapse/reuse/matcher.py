"""Decides whether a function answers a request, and learns from the requests that a model answers."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import sqlalchemy as sa

from synapse.core import Caller, Context
from synapse.core.events import Note
from synapse.core.run import HandlerResult
from synapse.core.threads import in_thread
from synapse.errors import StoreError
from synapse.functions import repository
from synapse.functions.executor import FunctionExecutor
from synapse.functions.hints import allows_values
from synapse.functions.queries import for_caller
from synapse.functions.tokenizer import phrase_key
from synapse.functions.types import Ranked, Version
from synapse.models.resolution import ModelResolver
from synapse.reuse import match_log
from synapse.reuse.background import BackgroundTasks
from synapse.reuse.learning_context import asked_user, learning_of, visibility_of
from synapse.reuse.matching import hint_checks, word_index
from synapse.reuse.matching.candidates import ProfileCache
from synapse.reuse.matching.examples import Match, bind, is_rejected, settle_match
from synapse.reuse.matching.hint_binding import bind_hints, sharing_terms
from synapse.reuse.matching.objections import find_objection
from synapse.reuse.matching.profile import FunctionProfile
from synapse.reuse.replay import replay
from synapse.reuse.settings import FunctionSettings
from synapse.settings import Settings
from synapse.store.batch_writer import BatchWriter

if TYPE_CHECKING:
    from synapse.reuse.learner import Learner

T = TypeVar("T")

#: How long a closing process goes on reading a backlog of examples.
_CLOSING_SECONDS = 2.0


class Matcher:
    """Matches and learns for runs, on behalf of `Functions`. It trains in one task, which `close` waits for."""

    def __init__(self, settings: Settings, writer: BatchWriter) -> None:
        self.runner = FunctionExecutor(writer)
        self._settings = settings
        self._writer = writer
        self._db = writer.db
        self._engine: Learner | None = None
        self._starting = asyncio.Lock()
        self._turns = asyncio.Semaphore(2)
        self._profiles = ProfileCache()
        self._background = BackgroundTasks()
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
        """Run `work` on the learner, queueing here so that threads do not pile up at the index's lock.

        With a hosted embedder there is no queue, so that its calls overlap.
        """
        if self._engine and not self._engine.is_local:
            return await self._with_engine(work)
        async with self._turns:
            return await self._with_engine(work)

    async def settle(self) -> None:
        """Waits for the learning that is under way."""
        await self._background.settle()

    async def close(self) -> None:
        self._deadline = time.monotonic() + _CLOSING_SECONDS
        try:
            if self._engine and self._engine.has_work:
                self._train_soon()
            await self._background.close()
        finally:
            if self._engine and self._engine.embedder:
                await self._engine.embedder.close()
            await self.runner.sandbox.close()

    async def match(self, context: Context) -> Match | None:
        """Return the match that accounts for the whole request, if there is one. The decision is a step."""

        request = context.run.request

        async def decide() -> dict[str, Any] | None:
            match = await self._db.read(lambda c: bind(c, request, visibility_of(context), self.runner.draws))
            if match is None and context.gate.redacted_json(request) == request:
                await self._index_words()
                match = await self._db.read(lambda connection: self._bind_hints(connection, context))
            if match is None and match_log.notes_of(context).hinted is None:
                match = await self._classify(context)
            if match and (error := match.version.last_error):
                version = replace(
                    match.version, last_error=for_caller(match.version, context.caller).last_error
                )
                trouble = version.last_error or "" if match.trouble == error else match.trouble
                match = replace(match, version=version, trouble=trouble)
            return match.to_json() if match else None

        self._background.note_activity()
        decided = await context.step("match", decide)
        return Match.from_json(decided) if decided else None

    async def _index_words(self) -> None:
        """Bring the word index up to date. If the store cannot be written, matching goes on with it as it is."""
        if await self._db.read(word_index.is_behind):
            with contextlib.suppress(StoreError):
                await self._db.write(partial(word_index.update, self._db))

    def _bind_hints(self, connection: sa.Connection, context: Context) -> Match | None:
        """Return the hint match, unless it must go to the model as a check."""
        audience, request, draws = visibility_of(context), context.run.request, self.runner.draws
        if (found := bind_hints(connection, self._profiles, request, audience, draws)) is None:
            return None
        match, trial = found
        if match.version.ready_made:
            return match
        if not (budget := self._settings.reuse.error_budget):
            return None
        if not match.trusted:
            return match
        match_log.notes_of(context).hinted = found
        can_check = ModelResolver(self._settings).main is not None
        return None if can_check and hint_checks.is_check_due(connection, trial, budget) else match

    def withheld(self, context: Context) -> Match | None:
        """Return the hint match that went to the model as a check, to use if the model cannot be reached."""
        hinted = match_log.notes_of(context).hinted
        return hinted[0] if hinted else None

    async def near(self, context: Context, limit: int = 3) -> list[Version]:
        """Return the few functions that may answer the request, nearest first. An unrelated request has none."""
        audience, request = visibility_of(context), context.gate.redacted_json(context.run.request)

        async def find() -> list[dict[str, Any]]:
            if not await self._db.read(repository.has_functions):
                return []
            by_words = await self._db.read(lambda c: sharing_terms(c, self._profiles, request, audience))
            found = await self._in_turn(lambda engine: engine.near(request, audience, by_words))
            checked = [match.version] if (match := self.withheld(context)) else []
            # `run_function` takes a name, so each name is listed once.
            named = {version.name: version for version in reversed([*checked, *found])}
            return [named[name].to_json() for name in dict.fromkeys(v.name for v in [*checked, *found])][
                :limit
            ]

        return [Version.from_json(data) for data in await context.step("near", find)]

    async def objection(
        self, context: Context, version: Version, arguments: Mapping[str, Any], request: str | None = None
    ) -> str:
        """Return why this call cannot be the whole answer to the request, or an empty string."""
        audience, asked = visibility_of(context), request or context.run.request

        def find(connection: sa.Connection) -> str:
            if is_rejected(connection, phrase_key(asked), version, arguments, audience):
                return "this answer was marked wrong"
            if not allows_values(version.hints, asked, arguments):
                return f"{version.name} does not take such a value"
            profile = self._profiles.get(connection, version, context.caller)
            return find_objection(profile or FunctionProfile(version, []), asked, arguments)

        reason: str = await context.step("objection", lambda: self._db.read(find))
        return reason

    async def _classify(self, context: Context) -> Match | None:
        audience, request, notes = visibility_of(context), context.run.request, match_log.notes_of(context)
        if not self._settings.reuse.error_budget or context.gate.redacted_json(request) != request:
            return None

        def classify(engine: Learner) -> Match | None:
            guess, checked = engine.guess(request, audience)
            notes.accepted = checked is not None
            notes.guess, notes.embedder = guess, engine.embedder.name if engine.embedder else ""
            if not guess or checked is None or match_log.lot(context, "check") < checked:
                return None
            if not allows_values(guess.versions[0].hints, request, guess.arguments):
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
        """Run a trusted match. If a model should take over, return the match with the reason in `trouble`."""
        ending = await replay(context, self.runner, match)
        if match.how in ("hints", "classifier") and isinstance(ending, HandlerResult):
            match_log.log_trial(self._writer, context, None)
        match_log.notes_of(context).hinted = None
        return ending

    async def shortlist(self, context: Context, limit: int = 5) -> list[Ranked]:
        """Return the functions to show a model with the context's request."""
        if not await self._db.read(repository.has_functions):
            return []
        request, lot = context.gate.redacted_json(context.run.request), match_log.lot(context, "ranker")
        ranking = await self._in_turn(lambda e: e.rank(request, visibility_of(context), limit, None, lot))
        match_log.notes_of(context).ranking = ranking
        return ranking.best

    async def review(self, context: Context, answer: HandlerResult) -> None:
        """Learn from a model's answer. A few rows are written now, and the rest after the answer is given."""
        if not learning_of(context).stands_alone or asked_user(context):
            return
        from synapse.reuse import hint_generation, trace_to_function

        async def learn() -> None:
            match_log.log_trial(self._writer, context, answer)
            match_log.log_choice(self._writer, context, answer)
            record = trace_to_function.recording(context, answer, time.time())

            settings = self._settings.section(FunctionSettings)
            distills = settings.distill and not context.run.fresh
            runs: list[Any] = []
            unhinted: list[int] = []

            def settle(connection: sa.Connection) -> None:
                if self.withheld(context):
                    hint_checks.prune(connection)
                if taught := match_log.settle(connection, context, record):
                    used.add(taught)
                    if settings.generate_hints and hint_generation.lacking_hints(connection, context, taught):
                        unhinted.append(taught)
                elif record and distills:
                    runs[:] = trace_to_function.claim(connection, context, record)

            async def distill() -> None:
                await trace_to_function.distill(self._db, self.runner, context, runs)
                self._train_soon()

            used = {guess.versions[0].function_id} if (guess := match_log.notes_of(context).guess) else set()
            self._writer.defer(settle)
            await self._writer.flush()
            await self._index_words()
            self._used |= {(function_id, context.caller) for function_id in used}
            if self._engine:
                self._train_soon()
            if runs:
                context.emit(Note(text=trace_to_function.NOTE))
                self._background.start(distill)
            for function_id in unhinted:
                generate = partial(
                    hint_generation.generate_hints, self._db, context, function_id, answer.arguments or {}
                )
                # An in-process model is too slow to wait for at exit.
                at_exit = ModelResolver(self._settings).resolve().provider.name != "local"
                self._background.start_when_idle(function_id, generate, at_exit=at_exit)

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
            self._background.start(train)


def _keep_up(used: set[tuple[int, Caller]], engine: Learner) -> None:
    engine.keep_up(used)
