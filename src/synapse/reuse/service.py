"""`Functions`: the public interface to stored functions."""

from __future__ import annotations

import builtins
import contextlib
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, TypeVar

import sqlalchemy as sa

from synapse.core import LOCAL, Caller, Cartridge, RunRequest
from synapse.core.registry import ToolRegistry
from synapse.core.threads import in_thread
from synapse.errors import Denied, FunctionError, NotFound, RequestError
from synapse.functions import builtin, feedback, queries
from synapse.functions.callers import CallingFunction, callers_of
from synapse.functions.linker import Visibility
from synapse.functions.types import Function, Ranked, Training, Version, may_change
from synapse.policy.audit import AuditLog
from synapse.reuse import suggestions
from synapse.reuse.matcher import Matcher
from synapse.reuse.stats import Stats, tally
from synapse.reuse.tools import FunctionTools
from synapse.settings import Settings
from synapse.store.batch_writer import BatchWriter

if TYPE_CHECKING:
    from synapse.reuse.learner import Learner

T = TypeVar("T")

RANKERS = ("auto", "hybrid", "linear", "lambdamart")
MAX_RESULTS = 500


class Functions(Matcher):
    """Provides reuse to the application, and lets users list, search, edit and train functions."""

    def __init__(
        self, settings: Settings, writer: BatchWriter, registry: ToolRegistry, workspace: str, audit: AuditLog
    ) -> None:
        super().__init__(settings, writer)
        self._registry = registry
        self._workspace = workspace
        self._audit = audit
        self.function_tools = FunctionTools(self._db, self.runner)

    def add_tools(self, core: Cartridge) -> None:
        """Adds `define_function` and `run_function`. They only read: each call that they make is gated."""
        for tool in (self.function_tools.define_function, self.function_tools.run_function):
            core.tool(effect="read", role="requester", nested=True, replayable=False)(tool)

    async def open(self) -> None:
        if await in_thread(builtin.install, self._db, self._registry):
            await self._index_words()

    def _audience(self, caller: Caller) -> Visibility:
        return Visibility(RunRequest("functions", caller), self._registry, self._workspace)

    async def _record(self, caller: Caller, action: str, name: str, **details: object) -> None:
        await self._audit.record_change(
            caller, self._settings.host, f"function.{action}", function=name, **details
        )

    async def _recorded(self, caller: Caller, action: str, version: Version) -> Version:
        """Put a change to a version in the audit log, and return that version."""
        await self._record(caller, action, version.name, version=version.number)
        return version

    async def search(
        self, query: str, limit: int = 5, caller: Caller = LOCAL, ranker: str | None = None
    ) -> builtins.list[Ranked]:
        """Return the functions that best fit a query, of those that would run for the caller."""
        if not query.strip():
            raise RequestError("The query is empty. Say what the function should do.")
        if not 1 <= limit <= MAX_RESULTS:
            raise RequestError(f"Give a limit from 1 to {MAX_RESULTS}.")
        if ranker not in (None, *RANKERS):
            raise RequestError(f"There is no ranker named {ranker}. Use one of {', '.join(RANKERS)}.")
        await self._writer.flush()

        def search(engine: Learner) -> builtins.list[Ranked]:
            engine.catch_up(lambda: True)
            return engine.rank(query, self._audience(caller), limit, ranker).best

        return await self._with_engine(search)

    async def _browse(self, look: Callable[[sa.Connection, Visibility], T], caller: Caller) -> T:
        await self._writer.flush()
        return await self._db.read(lambda connection: look(connection, self._audience(caller)))

    async def list(self, caller: Caller = LOCAL) -> builtins.list[Version]:
        """Return the newest version of each function that the caller may see, by name."""
        return await self._browse(queries.newest, caller)

    async def get(self, name: str, caller: Caller = LOCAL) -> Function:
        """Return one function, or raise `NotFound`."""
        return await self._browse(lambda c, audience: queries.describe(c, name, audience), caller)

    async def source(self, name: str, caller: Caller = LOCAL) -> str:
        """Return a function's file, as `edit` takes it back: its examples, its code and its revision."""
        return await self._browse(
            lambda c, audience: queries.source_of(c, queries.named(c, name, audience)[0], caller), caller
        )

    async def suggest(self, text: str, caller: Caller = LOCAL, limit: int = 4) -> builtins.list[Version]:
        """Return the functions that would run for the caller and fit a request that is still being typed."""
        usable = builtins.list(filter(self._audience(caller).may_use, await self.list(caller)))
        return await in_thread(suggestions.suggest, usable, text, limit)

    async def callers(self, name: str, caller: Caller = LOCAL) -> builtins.list[CallingFunction]:
        """List the functions that call one directly."""
        return await self._browse(lambda c, visibility: callers_of(c, name, visibility), caller)

    async def update_callers(self, name: str, caller: Caller = LOCAL) -> dict[str, str]:
        """Link a function's callers, and theirs, to the versions now in use.

        Return each outdated one's name with the reason why it was left as it is, or with "" if it was updated.
        """
        outcomes: dict[str, str] = {}
        for each in await self.callers(name, caller):
            if each.outdated and each.name not in outcomes:
                try:
                    await self.edit(each.name, await self.source(each.name, caller), caller)
                except (FunctionError, Denied) as error:
                    outcomes[each.name] = str(error)
                else:
                    outcomes |= {each.name: "", **await self.update_callers(each.name, caller)}
        return outcomes

    async def _own(self, name: str, caller: Caller) -> builtins.list[Version]:
        found = await self._browse(lambda c, audience: queries.named(c, name, audience), caller)
        if own := [version for version in found if may_change(version.owner, version.role, caller)]:
            return own
        raise Denied(f"{name} belongs to a higher role.")

    async def forget(self, name: str, caller: Caller = LOCAL, *, version: int | None = None) -> Version:
        """Take one function out of use: the one that `get` shows first, or the one that has `version`.

        `restore` brings it back. Functions that call it keep the version that they were written against.
        """
        from synapse.functions import history

        own = await self._own(name, caller)
        forgotten = await self._db.write(lambda connection: history.forget(connection, own, version))
        return await self._recorded(caller, "forget", forgotten)

    async def history(self, name: str | None = None, caller: Caller = LOCAL) -> builtins.list[Version]:
        """List a function's versions, retired ones too, newest first. With no name, list forgotten functions."""
        from synapse.functions import history

        if name is None:
            return await self._browse(history.list_forgotten, caller)
        return await self._browse(lambda c, audience: history.list_versions(c, name, audience), caller)

    async def wrong(self, run_id: str | None = None, caller: Caller = LOCAL) -> feedback.Unlearned:
        """Unlearns a run's answer; by default, that of the caller's last run here."""
        await self._writer.flush()
        undone = await self._db.write(lambda c: feedback.unlearn(c, run_id, caller, self._workspace))
        if undone.how == "classifier":
            await self._with_engine(lambda engine: engine.calibrate())
        await self._record(caller, "wrong", undone.function, run=undone.run_id)
        return undone

    async def undo_wrong(self, run_id: str | None = None, caller: Caller = LOCAL) -> feedback.Unlearned:
        """Take back the mark that `wrong` put on a run's request; by default, the caller's latest."""
        await self._writer.flush()
        restored = await self._db.write(lambda c: feedback.undo_wrong(c, run_id, caller, self._workspace))
        if restored.how == "classifier":
            await self._with_engine(lambda engine: engine.calibrate())
        await self._record(caller, "undo_wrong", restored.function, run=restored.run_id)
        return restored

    async def edit(
        self, name: str, code: str, caller: Caller = LOCAL, *, version: int | None = None
    ) -> Version:
        """Replace a function's code, and its examples if `code` has example comments.

        It is refused if the function has changed since `source` gave the text, or is no longer at `version`.
        """
        from synapse.functions.editing import edit

        edited = (await self._own(name, caller))[0]
        stored = await edit(self._db, self.runner.sandbox, self._audience(caller), edited, code, version)
        return await self._recorded(caller, "edit", stored)

    async def promote(self, name: str, caller: Caller = LOCAL, *, version: int | None = None) -> Version:
        """Let a function that a lower role taught serve everyone up to the caller's role.

        `version` is the one that the caller reviewed.
        """
        from synapse.functions.editing import promote

        audience = self._audience(caller)
        promoted = await self._db.write(
            lambda c: promote(c, queries.named(c, name, audience), version, audience)
        )
        return await self._recorded(caller, "promote", promoted)

    async def allow(self, name: str, caller: Caller = LOCAL, *, version: int | None = None) -> Version:
        """Let one version of a function write without asking first. `version` is the one that was reviewed."""
        from synapse.functions.editing import allow

        own = await self._own(name, caller)
        allowed = await self._db.write(lambda connection: allow(connection, own, version, caller.role))
        return await self._recorded(caller, "allow", allowed)

    async def disallow(self, name: str, caller: Caller = LOCAL) -> None:
        """Make every version of a function ask before it writes."""
        from synapse.functions.editing import disallow

        own = await self._own(name, caller)
        await self._db.write(lambda connection: disallow(connection, own))
        await self._record(caller, "disallow", name)

    async def export(self, names: Iterable[str] = (), caller: Caller = LOCAL) -> dict[str, str]:
        """Return a file name and text for each function, and for those it calls. By default, the learned ones."""
        return await self._browse(lambda c, audience: queries.export(c, [*names], audience), caller)

    async def import_files(
        self, files: Mapping[str, str], caller: Caller = LOCAL, *, keep: bool = True
    ) -> builtins.list[Version]:
        """Checks functions in `export`'s form and, with `keep`, stores them as the caller's: all or none."""
        from synapse.functions.editing import store_files

        stored = await store_files(self._db, self.runner.sandbox, self._audience(caller), files, keep=keep)
        await self._index_words()
        for version in stored if keep else ():
            await self._recorded(caller, "import", version)
        return stored

    async def restore(self, name: str, caller: Caller = LOCAL, *, version: int | None = None) -> Version:
        """Put an earlier or forgotten version back in use, with its examples.

        Without `version`, a ready-made function goes back to how it ships, and any other to its last retired one.
        """
        from synapse.functions import history

        audience = self._audience(caller)
        if version is None and caller.has("admin"):
            with contextlib.suppress(NotFound):
                await in_thread(builtin.restore, self._db, self._registry, name)
                return await self._recorded(caller, "restore", (await self.get(name, caller)).versions[0])
        restored = await self._db.write(
            lambda connection: history.restore(connection, name, version, audience)
        )
        return await self._recorded(caller, "restore", restored)

    async def train(self, caller: Caller = LOCAL, *, rollback: bool = False) -> Training:
        """Trains the taggers, the error budget and the rankers now. `rollback` takes LambdaMART out of use."""
        if not caller.has("admin"):
            raise Denied("Training takes an admin.")
        await self._writer.flush()
        await self.settle()
        return await self._with_engine(lambda engine: engine.train(caller, rollback=rollback))

    async def stats(self, days: int = 30, caller: Caller = LOCAL) -> Stats:
        """Return how much was reused and saved in the last `days`, today included."""
        count = len(await self.list(caller))
        totals = await self._db.read(lambda connection: tally(connection, days, caller))
        error, checks, ranker = await self._with_engine(lambda engine: engine.state())
        budget = self._settings.reuse.error_budget
        return Stats(
            **totals,
            estimated_error=error,
            error_budget=budget,
            checks=checks,
            functions=count,
            ranker=ranker,
        )
