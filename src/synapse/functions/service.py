"""`synapse.functions`: the one door to stored functions."""

from __future__ import annotations

import builtins
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from synapse.errors import Denied, NotFound
from synapse.functions import feedback, library, ready
from synapse.functions.binding import Match, bind
from synapse.functions.linking import Audience
from synapse.functions.records import Example, Version, may_change, serves
from synapse.functions.replay import replay
from synapse.functions.running import Runner
from synapse.functions.teaching import Teacher, audience_of
from synapse.kernel import LOCAL, Caller, Cartridge, Context, Run
from synapse.kernel.runs import Answer
from synapse.kernel.threads import in_thread
from synapse.kernel.toolbox import Toolbox
from synapse.search.bm25 import Bm25
from synapse.settings import Settings
from synapse.store.journal import Journal


@dataclass(frozen=True)
class Ranked:
    """A function that might fit a request."""

    name: str
    score: float
    signature: str
    description: str


@dataclass(frozen=True)
class Function:
    """A function with its versions, newest first, and its examples."""

    name: str
    versions: list[Version]
    examples: list[Example]


class Functions:
    """Reuse for the application, and list, search and upkeep for its users."""

    def __init__(self, settings: Settings, journal: Journal, toolbox: Toolbox, workspace: str) -> None:
        self._settings = settings
        self._journal = journal
        self._db = journal.db
        self._toolbox = toolbox
        self._workspace = workspace
        self.runner = Runner(journal)
        self.teacher = Teacher(self._db, self.runner)

    def add_tools(self, core: Cartridge) -> None:
        """Adds `define_function` and `run_function`. They only read: each call that they make is gated."""
        for tool in (self.teacher.define_function, self.teacher.run_function):
            core.tool(effect="read", role="requester", nested=True, replayable=False)(tool)

    async def open(self) -> None:
        await in_thread(ready.install, self._db, self._toolbox)

    async def close(self) -> None:
        await self.runner.sandbox.close()

    async def match(self, context: Context) -> Match | None:
        """The function that accounts for the context's whole request. The decision is a step."""
        audience = audience_of(context)

        async def decide() -> dict[str, Any] | None:
            match = await self._db.read(lambda c: bind(c, context.run.request, audience, self.runner.draws))
            return match.to_json() if match else None

        decided = await context.step("match", decide)
        return Match.from_json(decided) if decided else None

    async def replay(self, context: Context, match: Match) -> Answer | Match:
        """Runs a trusted match. It comes back, with its trouble, if a model should take over."""
        return await replay(context, self.runner, match)

    async def shortlist(self, context: Context, limit: int = 5) -> builtins.list[Ranked]:
        """The functions to show a model with the context's request."""
        return await self._rank(context.run.request, audience_of(context), limit)

    async def search(self, query: str, limit: int = 5, caller: Caller = LOCAL) -> builtins.list[Ranked]:
        """The functions that best fit a query, of those that would run for the caller."""
        return await self._rank(query, Audience(Run(query, caller), self._toolbox, self._workspace), limit)

    async def _rank(self, query: str, audience: Audience, limit: int) -> builtins.list[Ranked]:
        def rank(connection: sa.Connection) -> builtins.list[Ranked]:
            newest = {
                v.name: v for v in reversed(library.current_versions(connection)) if audience.may_use(v)
            }
            texts = {v.function_id: f"{v.name} {v.description}" for v in newest.values()}
            for row in library.examples_of(connection, texts):
                if serves(row.owner, row.role, audience.run.caller):
                    texts[row.function_id] += f" {row.request}"
            scores = Bm25(texts).scores(query)
            found = [v for v in newest.values() if v.function_id in scores]
            found.sort(key=lambda version: -scores[version.function_id])
            return [Ranked(v.name, scores[v.function_id], v.signature, v.description) for v in found[:limit]]

        return await self._db.read(rank)

    async def list(self, caller: Caller = LOCAL) -> builtins.list[Version]:
        """The newest version of each function that the caller may see, by name."""
        await self._journal.flush()
        found = await self._db.read(library.current_versions)
        newest = {v.name: v for v in reversed(found) if _visible(v.owner, v.role, caller)}
        return sorted(newest.values(), key=lambda version: version.name)

    async def get(self, name: str, caller: Caller = LOCAL) -> Function:
        """One function, or `NotFound`."""

        def get(connection: sa.Connection) -> Function:
            found = [
                v
                for v in library.current_versions(connection, name=name)
                if _visible(v.owner, v.role, caller)
            ]
            if not found:
                raise NotFound(f"There is no function named {name}. See `synapse functions list`.")
            rows = library.examples_of(connection, {version.function_id for version in found})
            shown = [
                Example(row.request, row.arguments) for row in rows if _visible(row.owner, row.role, caller)
            ]
            return Function(name, found, shown)

        await self._journal.flush()
        return await self._db.read(get)

    async def forget(self, name: str, caller: Caller = LOCAL) -> None:
        """Takes a function out of use. Functions that call it keep the version they were written against."""
        own = [v for v in (await self.get(name, caller)).versions if may_change(v.owner, v.role, caller)]
        if not own:
            raise Denied(f"{name} belongs to a higher role.")
        await self._db.write(lambda connection: library.retire(connection, own))

    async def wrong(self, run_id: str | None = None, caller: Caller = LOCAL) -> feedback.Unlearned:
        """Unlearns a run's answer; by default, that of the caller's last run here."""
        await self._journal.flush()
        return await self._db.write(lambda c: feedback.unlearn(c, run_id, caller, self._workspace))


def _visible(owner: str, role: str, caller: Caller) -> bool:
    return serves(owner, role, caller) or may_change(owner, role, caller)
