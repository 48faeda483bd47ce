"""Checkpointing: how a run's steps are stored, so that a resumed run does not repeat them."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from synapse.core.tools import Place


class Checkpointer(Protocol):
    """Runs steps. A durable one remembers each result by its key, and gives it back on a resumed run.

    A key is unique within its run and does not depend on timing. A result is JSON data. Steps may overlap.
    """

    #: Whether the run may be a second attempt.
    durable: bool

    async def run(self, key: str, work: Callable[[], Awaitable[Any]]) -> Any: ...

    async def require_place(self, place: Place) -> None:
        """Return only if this process is on the run's own host, or in its own workspace."""


class NoCheckpointer:
    """Runs steps without storing them: in the CLI, in the library, and inside another step."""

    durable = False

    async def run(self, key: str, work: Callable[[], Awaitable[Any]]) -> Any:
        return await work()

    async def require_place(self, place: Place) -> None:
        """Do nothing: the run is already in the only place that it can be."""
