"""Notes and questions on the terminal. They use standard error, which leaves standard output to answers."""

from __future__ import annotations

import re
import sys

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Replace the control characters with which a model, tool or file could rewrite the screen."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\N{SYMBOL FOR CARRIAGE RETURN}"))


def note(text: str) -> None:
    """Print a line of progress or a warning."""
    text = printable(text)
    print(end="", flush=True)  # With `2>&1` into a log, the note would overtake the lines that it follows.
    print(f"\x1b[2m{text}\x1b[0m" if sys.stderr.isatty() else text, file=sys.stderr, flush=True)


def print_code(code: str, language: str) -> None:
    """Print code or a diff, highlighted on a terminal."""
    if code and sys.stderr.isatty():
        from rich.console import Console
        from rich.syntax import Syntax

        shown = Syntax(printable(code.rstrip()), language, theme="ansi_dark", word_wrap=True)
        Console(stderr=True).print(shown)
    elif code:
        note(code.rstrip())


def can_ask() -> bool:
    """Return whether a person is at the terminal."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def ask_line(question: str) -> str:
    """Read one line of an answer. It blocks, and returns "" at the end of input."""
    print(printable(question), end=" ", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()


def confirm(question: str) -> bool:
    """Ask a yes-or-no question whose default is no."""
    return ask_line(f"{question} [y/N]").lower() in ("y", "yes")
