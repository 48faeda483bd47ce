"""Blocking work, off the event loop."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


async def in_thread(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs `work` on a daemon thread. Unlike a pool's, one that hangs starves nobody and delays no exit."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[T] = loop.create_future()

    def settle(setter: Callable[[Any], None], value: Any) -> None:
        if not future.done():
            setter(value)

    def run() -> None:
        ending: tuple[Callable[[Any], None], Any]
        try:
            ending = (future.set_result, work(*args, **kwargs))
        except (StopIteration, SystemExit) as error:  # A future cannot carry these to its caller.
            ending = (future.set_exception, RuntimeError(repr(error)))
        except BaseException as error:
            ending = (future.set_exception, error)
        with contextlib.suppress(RuntimeError):  # The loop closed while the work ran.
            loop.call_soon_threadsafe(settle, *ending)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return await future
