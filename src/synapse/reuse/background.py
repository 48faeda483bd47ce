"""Runs learning after the answer has been given, without holding up requests or an exit for long."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable, Hashable

from synapse.errors import SynapseError

log = logging.getLogger(__name__)

Work = Callable[[], Awaitable[None]]

#: Idle work starts once no request has come for this long.
IDLE_SECONDS = 5.0
#: A closing process gives idle work this long, and then cancels it.
EXIT_SECONDS = 8.0
_MOST_WAITING = 100


class BackgroundTasks:
    """Tasks that start at once, and a queue of work that waits for a pause in the requests."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        #: Each piece of idle work, and whether to try it at exit.
        self._waiting: dict[Hashable, tuple[Work, bool]] = {}
        self._draining: asyncio.Task[None] | None = None
        self._hurry = asyncio.Event()
        self._last_activity = 0.0

    def note_activity(self) -> None:
        """Postpone idle work, because a request has arrived."""
        self._last_activity = time.monotonic()

    def start(self, work: Work) -> None:
        """Start work that `close` waits for."""
        task = _detached(lambda: _logged(work))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def start_when_idle(self, key: Hashable, work: Work, *, at_exit: bool) -> None:
        """Queue work that may be lost, once for each key. It runs one piece at a time."""
        self.note_activity()
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.setdefault(key, (work, at_exit))
        if self._draining is None or self._draining.done():
            self._draining = _detached(self._drain)

    async def settle(self) -> None:
        """Run all queued work now, and wait until nothing is running."""
        self._hurry.set()
        try:
            while running := {task for task in (*self._tasks, self._draining) if task and not task.done()}:
                await asyncio.wait(running)
        finally:
            self._hurry.clear()

    async def close(self) -> None:
        """Wait for the started tasks, and give idle work `EXIT_SECONDS`."""
        self._waiting = {key: each for key, each in self._waiting.items() if each[1]}
        if self._draining:
            self._hurry.set()
            try:
                await asyncio.wait([self._draining], timeout=EXIT_SECONDS)
            finally:
                self._draining.cancel()
        await self.settle()

    async def _drain(self) -> None:
        while self._waiting:
            wait = self._last_activity + IDLE_SECONDS - time.monotonic()
            if wait > 0 and not self._hurry.is_set():
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(wait):
                        await self._hurry.wait()
            else:
                await _logged(self._waiting.pop(next(iter(self._waiting)))[0])


def _detached(work: Work) -> asyncio.Task[None]:
    async def run() -> None:
        await work()

    # An empty context keeps the task out of the durable step that started it.
    return asyncio.create_task(run(), context=contextvars.Context())


async def _logged(work: Work) -> None:
    try:
        await work()
    except SynapseError as error:
        log.debug("Nothing was learned: %s", error)
    except Exception:
        log.exception("Learning failed")
