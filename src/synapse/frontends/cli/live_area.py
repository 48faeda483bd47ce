"""The bottom of the screen, where a streaming reply or a command's latest output is redrawn."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol


class LiveArea(Protocol):
    """Shows something temporary below the printed lines."""

    def show(self, content: Callable[[], Any]) -> None:
        """Draw the Rich renderable that `content` returns, as it changes."""

    def clear(self) -> None:
        """Take it off the screen, so that lines can be printed."""


class RichArea:
    """A `LiveArea` for a terminal at which nothing is being typed."""

    def __init__(self) -> None:
        self._live: Any = None

    def show(self, content: Callable[[], Any]) -> None:
        if self._live is None:
            import rich
            from rich.live import Live

            console = rich.get_console()
            self._live = Live(
                get_renderable=lambda: last_lines(console, content(), console.height - 2),
                transient=True,
                refresh_per_second=12,
            )
            self._live.start()

    def clear(self) -> None:
        if self._live:
            self._live.stop()
        self._live = None


def last_lines(console: Any, renderable: Any, count: int) -> Any:
    """Return the last lines of a renderable, as that console would wrap them."""
    from rich.segment import SegmentLines

    return SegmentLines(console.render_lines(renderable, pad=False)[-max(count, 1) :], new_lines=True)
