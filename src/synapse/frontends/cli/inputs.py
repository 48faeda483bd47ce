"""Where a request and its context come from: arguments, a file or standard input."""

from __future__ import annotations

import os
import select
import stat
import sys
from pathlib import Path

from synapse.errors import RequestError
from synapse.frontends.cli.terminal import note
from synapse.kernel.runs import MAX_CONTEXT_CHARS, MAX_REQUEST_CHARS
from synapse.settings.files import read_text

# A parent that leaves a pipe open and never writes must not hang a request, but `journalctl |` may be slow.
_FIRST_BYTE_SECONDS = 1.0
_IDLE_SECONDS = 5.0


def read_request(words: list[str], prompt_file: Path | None, use_stdin: bool) -> tuple[str, str]:
    """The request and its piped context."""
    request = " ".join(words)
    if prompt_file:
        request = f"{request}\n\n{read_text(prompt_file, 4 * MAX_REQUEST_CHARS)}".strip()
    if not use_stdin or sys.stdin is None or sys.stdin.isatty():
        return request, ""
    if words or prompt_file:
        return request, _read_stdin(patient=False).strip("\n") if request.strip() else ""
    return _read_stdin(patient=True).strip(), ""


def _read_stdin(*, patient: bool) -> str:
    descriptor = sys.stdin.fileno()
    data = bytearray()
    while len(data) <= MAX_CONTEXT_CHARS:
        wait = None if patient else _IDLE_SECONDS if data else _FIRST_BYTE_SECONDS
        if not select.select([descriptor], [], [], wait)[0]:
            if data or stat.S_ISFIFO(os.fstat(descriptor).st_mode):
                note("Standard input went quiet, so Synapse went on without more. --no-stdin skips the wait.")
            break
        if not (chunk := os.read(descriptor, 1 << 16)):
            break
        data += chunk
    else:
        raise RequestError(
            f"Standard input is larger than the limit of {MAX_CONTEXT_CHARS:,} bytes. Narrow it with tail or grep."
        )
    text = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    if "\0" in text[:1000]:
        raise RequestError("Standard input is not UTF-8 text.")
    return text if text.strip() else ""
