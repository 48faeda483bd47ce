"""The seam through which a run does anything that could differ if it were done again."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from synapse.core.state import RunState


class Checkpointer(Protocol):
    """Runs steps. A durable one remembers each result by its key, and gives it back on a resumed run.

    A key is unique within its run and does not depend on timing. A result is JSON data. Steps may overlap.
    """

    #: Whether the run may be a second attempt.
    durable: bool

    async def run(self, key: str, work: Callable[[], Awaitable[Any]]) -> Any: ...


class NoCheckpointer:
    """Steps that just run: in the CLI, in the library, and inside another step."""

    durable = False

    async def run(self, key: str, work: Callable[[], Awaitable[Any]]) -> Any:
        return await work()


class Rehearsal:
    """Steps taken before a run is queued, and the state that they left, so that its worker need not repeat them."""

    durable = False

    def __init__(self) -> None:
        self.results: dict[str, Any] = {}
        self.state = RunState()

    async def run(self, key: str, work: Callable[[], Awaitable[Any]]) -> Any:
        self.results[key] = await work()
        return self.results[key]
