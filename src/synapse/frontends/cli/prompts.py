"""Approvals and other questions, put to the person at the terminal."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import sys
import termios
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from synapse.core import Approval
from synapse.frontends.cli.terminal import printable

#: Each takes something animated off the screen, to make room for a question.
on_question: list[Callable[[], None]] = []

_one_at_a_time = asyncio.Lock()


@contextlib.contextmanager
def _keyboard() -> Iterator[int | None]:
    """The terminal, which is still there when standard input is a pipe."""
    if not sys.stderr.isatty():
        yield None
        return
    try:
        descriptor = os.dup(0) if os.isatty(0) else os.open("/dev/tty", os.O_RDONLY)
    except OSError:
        yield None
        return
    try:
        yield descriptor
    finally:
        os.close(descriptor)


async def ask(question: str) -> str:
    """One line of the user's answer. Ctrl-C cancels the wait and leaves no reader behind."""
    async with _one_at_a_time:
        for clear in on_question:
            clear()
        loop = asyncio.get_running_loop()
        with _keyboard() as keyboard:
            if keyboard is None:
                return ""
            termios.tcflush(
                keyboard, termios.TCIFLUSH
            )  # What was typed before the question does not answer it.
            print(printable(question), end=" ", file=sys.stderr, flush=True)
            typed = asyncio.Event()
            loop.add_reader(keyboard, typed.set)
            try:
                await typed.wait()
            finally:
                loop.remove_reader(keyboard)
            return os.read(keyboard, 65536).decode(errors="replace").strip()


async def agree(question: str) -> bool:
    """A yes-or-no question whose default is no."""
    return (await ask(f"{question} [y/N]")).lower() in ("y", "yes")


async def _approve(approval: Approval) -> bool:
    lines = [f"\n{approval.tool} on {approval.host} ({approval.effect})"]
    for name, value in approval.arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        lines.append(f"  {name}: " + text.replace("\n", "\n    | "))
    return await agree("\n".join([*lines, *filter(None, [approval.reason]), "Run it?"]))


async def _ask_user(question: str, options: Sequence[str]) -> str:
    answer = await ask(
        "\n".join([question, *(f"  {n}. {option}" for n, option in enumerate(options, 1)), ">"])
    )
    return options[int(answer) - 1] if answer.isdecimal() and 1 <= int(answer) <= len(options) else answer


def someone_is_there() -> bool:
    with _keyboard() as keyboard:
        return keyboard is not None


def terminal_options(yes: bool) -> dict[str, Any]:
    """`approve` and `ask_user` for `Synapse`, as `--yes` and the presence of a terminal decide them."""
    there = someone_is_there()
    approve = (lambda _: True) if yes else _approve if there else None
    return {"approve": approve, "ask_user": _ask_user if there else None}
