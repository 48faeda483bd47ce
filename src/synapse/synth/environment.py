"""How a synth reaches the rest of Synapse: models, the gate, the agent and durable steps."""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, Protocol

from synapse.core import Approve, Context, Event, RunRequest
from synapse.core.usage import Budget
from synapse.errors import LimitReached
from synapse.synth.memory import plain

if TYPE_CHECKING:
    from synapse.core.run import HandlerResult
    from synapse.models import ModelRegistry
    from synapse.policy.audit import AuditLog
    from synapse.policy.secrets import Secrets
    from synapse.settings import Settings
    from synapse.store import Database
    from synapse.store.batch_writer import BatchWriter


class Host(Protocol):
    """What a synth uses of an open `Synapse`."""

    settings: Settings
    db: Database
    writer: BatchWriter
    secrets: Secrets
    audit: AuditLog
    models: ModelRegistry

    def context(
        self, run: RunRequest, *, approve: Approve | None = None, emit: Callable[[Event], None] | None = None
    ) -> Context: ...

    async def answer(self, context: Context) -> HandlerResult: ...


def default_host() -> AbstractAsyncContextManager[Host]:
    """Synapse as the environment sets it up, for a synth that was given none."""
    # Through the public name: the application is built on this package, and is not loaded unless needed.
    host: AbstractAsyncContextManager[Host] = importlib.import_module("synapse").Synapse()
    return host


class Link:
    """One trigger's tie to a run. Without a `context`, the host is opened only when an output needs it."""

    def __init__(
        self, connect: Callable[[], Awaitable[tuple[Host, Context]]], context: Context | None = None
    ) -> None:
        self._connect = connect
        self._connected: tuple[Host, Context] | None = None
        self._connecting = asyncio.Lock()
        #: The run that the trigger is part of, if it is not on its own in a script.
        self.within = context
        self.durable = context is not None and context.steps.durable

    async def open(self) -> tuple[Host, Context]:
        """The host, and the context that the trigger's calls go under."""
        async with self._connecting:
            self._connected = self._connected or await self._connect()
        return self._connected

    async def step(self, name: str, work: Callable[[], Awaitable[Any]]) -> Any:
        """Does `work` once, however often the run resumes. `name` is unique within the trigger."""
        if not self.durable:
            return await work()

        async def recorded() -> Any:
            return plain(await work())

        assert self.within
        return await self.within.step(name, recorded)


class Allowance:
    """The model calls that one trigger may make, its `after` chain included."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.used = 0

    def require(self, budget: Budget) -> None:
        """Raises `LimitReached` if no further call may be made."""
        if self.used >= self._limit:
            raise LimitReached(f"Stopped after {self._limit:,} model calls in one trigger (max_model_calls).")
        if budget.max_cost_usd is not None and budget.cost_usd and budget.cost_usd >= budget.max_cost_usd:
            raise LimitReached(f"Stopped after spending ${budget.cost_usd:.4f}. Raise SYNAPSE_MAX_COST_USD.")
