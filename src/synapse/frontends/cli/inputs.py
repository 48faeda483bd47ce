"""Reads a request and its context from arguments, a file or standard input."""

from __future__ import annotations

import contextlib
import glob
import os
import select
import stat
import sys
from pathlib import Path

from synapse.core.run import MAX_CONTEXT_CHARS, MAX_REQUEST_CHARS
from synapse.errors import RequestError
from synapse.frontends.cli.terminal import note
from synapse.settings.files import read_text

# A parent that leaves a pipe open and never writes must not hang a request, but `journalctl |` may be slow.
_FIRST_BYTE_SECONDS = 1.0
_IDLE_SECONDS = 5.0
_PIPELINE_SECONDS = 15.0
#: A limit for endless input only. A long log is truncated to its end.
MAX_STDIN_BYTES = 500_000_000


def read_request(words: list[str], prompt_file: Path | None, use_stdin: bool) -> tuple[str, str]:
    """Return the request and its piped context."""
    request = " ".join(words).strip()
    if prompt_file:
        request = f"{request}\n\n{read_text(prompt_file, 4 * MAX_REQUEST_CHARS)}".strip()
    if not use_stdin or sys.stdin is None or sys.stdin.isatty():
        return request, ""
    if words or prompt_file:
        return request, _read_stdin(patient=False).strip("\n") if request.strip() else ""
    return _read_stdin(patient=True).strip(), ""


def _read_stdin(*, patient: bool) -> str:
    descriptor = sys.stdin.fileno()
    data, total, piped = bytearray(), 0, False
    while True:
        wait = (
            None
            if patient
            else _PIPELINE_SECONDS
            if piped
            else _IDLE_SECONDS
            if data
            else _FIRST_BYTE_SECONDS
        )
        if not select.select([descriptor], [], [], wait)[0]:
            if not piped and (piped := _has_producer(descriptor)):
                note("Waiting for the command that feeds standard input.")
                continue
            if data or stat.S_ISFIFO(os.fstat(descriptor).st_mode):
                note("Standard input went quiet, so Synapse went on without more. --no-stdin skips the wait.")
            break
        if not (chunk := os.read(descriptor, 1 << 16)):
            break
        data += chunk
        del data[:-MAX_CONTEXT_CHARS]
        if (total := total + len(chunk)) > (most := MAX_CONTEXT_CHARS if patient else MAX_STDIN_BYTES):
            raise RequestError(
                f"Standard input is larger than the limit of {most:,} bytes. Narrow it with tail or grep."
            )
    text = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    if "\0" in text[:1000]:
        raise RequestError("Standard input is not UTF-8 text.")
    if total > len(data):
        cut = f"Standard input is {total:,} bytes; only about the last {len(data):,} are used."
        note(cut)
        text = f"[{cut}]\n{text[len(cut) + 3 :]}"
    return text if text.strip() else ""


def _has_producer(descriptor: int) -> bool:
    """Whether a command's output feeds the pipe, as in a shell's pipeline. Only Linux can tell."""
    pipe = os.fstat(descriptor)
    for output in glob.iglob("/proc/[0-9]*/fd/1"):
        with contextlib.suppress(OSError):
            if os.readlink(output) == f"pipe:[{pipe.st_ino}]":
                return True
    return False
