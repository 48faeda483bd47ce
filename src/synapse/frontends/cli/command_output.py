"""`CommandView`: a running command's output on the terminal."""

from __future__ import annotations

from collections import deque
from typing import Any

from synapse.frontends.cli.live_area import LiveArea
from synapse.frontends.cli.terminal import note, printable

_HEAD_LINES = 10
_TAIL_LINES = 8
_MAX_LINE_CHARS = 300


class CommandView:
    """Prints the first lines as they come. Of the rest it keeps the latest in the live area, and prints them last."""

    def __init__(self, area: LiveArea | None, *, whole: bool) -> None:
        self._area = area
        self._whole = whole
        self._count = 0
        self._tail: deque[str] = deque(maxlen=_TAIL_LINES)

    def add(self, text: str) -> None:
        """Show some whole lines."""
        for raw in text.removesuffix("\n").split("\n"):
            # A progress bar rewrites its line with carriage returns.
            line = "  │ " + raw.rstrip("\r").rpartition("\r")[2][: None if self._whole else _MAX_LINE_CHARS]
            self._count += 1
            if self._whole or self._count <= _HEAD_LINES:
                self._print([line])
            else:
                self._tail.append(line)
        if self._tail and self._area:
            self._area.show(self._latest)

    def finish(self) -> None:
        """Print the last lines, and start afresh."""
        if self._tail:
            skipped = self._count - _HEAD_LINES - len(self._tail)
            self._print([*[f"  │ … {skipped:,} more lines"] * bool(skipped), *self._tail])
        self._count = 0
        self._tail.clear()

    def _print(self, lines: list[str]) -> None:
        if self._area:
            self._area.clear()
        note("\n".join(lines))

    def _latest(self) -> Any:
        from rich.text import Text

        return Text(printable("\n".join(tuple(self._tail))), style="dim", no_wrap=True, overflow="ellipsis")
