"""A command's result: streamed as events, filtered, and shown to a model as plain text."""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Mapping
from typing import Any

from typing_extensions import TypedDict

from synapse.cartridges.coding import edits
from synapse.core import Context
from synapse.core.events import CommandOutput
from synapse.core.patterns import compile_pattern
from synapse.errors import BadArguments

MAX_OUTPUT_BYTES = 1_000_000
#: ECMA-48's control sequences, operating system commands (titles and links) and short escapes.
_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])")
_EMIT_SECONDS = 0.1
_MATCH_SECONDS = 10
_KEY_START = re.compile(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?!.*-----END )", re.DOTALL)


class CommandResult(TypedDict):
    exit_code: int
    stdout: str
    stderr: str
    note: str
    #: False if it is known to have changed nothing, here or over the network.
    changed: bool


def as_text(result: CommandResult, arguments: Mapping[str, Any], limit: int) -> str:
    """Render a result for a model: the output, then a line for a failure and one for a note."""
    lines = [text.rstrip("\n") for text in (result["stdout"], result["stderr"]) if text.strip()]
    lines += [f"[Exit code {result['exit_code']}.]"] * bool(result["exit_code"])
    lines += [f"[{result['note']}]"] * bool(result["note"])
    return "\n".join(lines) or "[Exit code 0, no output.]"


def without_escapes(text: str) -> str:
    """Remove terminal colours and cursor movements."""
    return _ESCAPES.sub("", text)


class LineFilter:
    """Keeps the lines that match a regular expression, and then the last `tail` of them."""

    def __init__(self, tail: int | None, match: str | None) -> None:
        if tail is not None and tail < 1:
            raise BadArguments("tail must be a number of lines above 0.")
        self._tail = tail
        self._pattern = compile_pattern(match) if match else None

    def apply(self, text: str) -> tuple[str, int]:
        """Return the lines that are kept, and how many were dropped. It blocks."""
        kept = lines = edits.lines_of(text)
        if self._pattern:
            deadline = time.monotonic() + _MATCH_SECONDS

            def left() -> float:
                return max(deadline - time.monotonic(), 1e-6)

            try:
                kept = [line for line in lines if self._pattern.search(line, timeout=left())]
            except TimeoutError:  # The command has already run, so return its output and not an error.
                kept = lines
        kept = kept[-self._tail :] if self._tail else kept
        return "".join(kept), len(lines) - len(kept)


class LiveOutput:
    """Emits a running command's output as events, in whole lines so that secrets can be masked."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._held = bytearray()
        self._room = MAX_OUTPUT_BYTES
        self._timer: asyncio.TimerHandle | None = None

    def add(self, data: bytes) -> None:
        self._room -= len(data)
        if self._room >= 0:
            self._held += data
            self._timer = self._timer or asyncio.get_running_loop().call_later(_EMIT_SECONDS, self._emit)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._held += b"\n" * (self._room >= 0 and bytes(self._held[-1:]) not in (b"", b"\n"))
        self._emit(last=True)

    def _emit(self, last: bool = False) -> None:
        self._timer, end = None, self._held.rfind(b"\n") + 1
        text = without_escapes(self._held[:end].decode(errors="replace"))
        if text and (last or not _KEY_START.search(text)):  # A private key is held back until it is whole.
            del self._held[:end]
            # Only grep's form, `path:line`, shows a line without the neighbours that mark it as secret.
            names = "\n".join(re.findall(r"(?m)^[^\s:]{1,300}(?=:)", text))
            self._context.gate.secrets.learn_named_files(names, self._context.scope.absolute("."))
            self._context.emit(
                CommandOutput(call_id=self._context.key, text=self._context.gate.secrets.mask(text))
            )
