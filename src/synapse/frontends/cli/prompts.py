"""Asks the person at the terminal for approvals and answers."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import sys
import termios
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from typing import Any, TypeVar

from synapse.core import Approval, Steering
from synapse.core.approvals import PLAN, Decision
from synapse.errors import RequestError
from synapse.frontends.cli.edits import read_edits
from synapse.frontends.cli.terminal import printable

T = TypeVar("T")
Pause = Callable[[], AbstractAsyncContextManager[object]]

#: Called before a question, to clear whatever is being redrawn.
on_question: list[Callable[[], None]] = []

_one_at_a_time = asyncio.Lock()
_pause: ContextVar[Pause] = ContextVar("pause", default=contextlib.nullcontext)
_steering: ContextVar[Steering | None] = ContextVar("steering", default=None)
_YES, _NO = ("y", "yes"), ("", "n", "no")


def input_paused_by(pause: Pause) -> contextlib.AbstractContextManager[None]:
    """Enter `pause` around each question, so that another reader of the keyboard lets go of it."""
    return _holding(_pause, pause)


def steering_to(steering: Steering | None) -> contextlib.AbstractContextManager[None]:
    """Send an answer to an approval that is neither yes nor no to this run's model."""
    return _holding(_steering, steering)


@contextlib.contextmanager
def _holding(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextlib.contextmanager
def _keyboard() -> Iterator[int | None]:
    """Open the terminal, even if standard input is a pipe. Yield None if there is none."""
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
    """Read one line of an answer. The wait can be cancelled."""
    async with _one_at_a_time, _pause.get()():
        for clear in on_question:
            clear()
        loop = asyncio.get_running_loop()
        with _keyboard() as keyboard:
            if keyboard is None:
                return ""
            # What was typed before the question does not answer it.
            termios.tcflush(keyboard, termios.TCIFLUSH)
            print(printable(question), end=" ", file=sys.stderr, flush=True)
            typed = asyncio.Event()
            loop.add_reader(keyboard, typed.set)
            try:
                await typed.wait()
            finally:
                loop.remove_reader(keyboard)
            return os.read(keyboard, 65536).decode(errors="replace").strip()


async def agree(question: str) -> bool:
    """Ask a yes-or-no question whose default is no."""
    return (await ask(f"{question} [y/N]")).lower() in _YES


async def _approve(approval: Approval) -> Decision:
    steering = _steering.get()
    question = "\nCarry out this plan?" if approval.tool == PLAN else f"{_described(approval)}\nRun it?"
    if approval.editable and not steering:
        return await _approve_or_edit(approval, question)
    answer = await ask(f"{question}{' Or say what to do instead.' * bool(steering)} [y/N]")
    if steering and answer.lower() not in (*_YES, *_NO):
        steering.add(answer)
    return answer.lower() in _YES


def _described(approval: Approval) -> str:
    lines = [f"\n{approval.tool} on {approval.host} ({approval.effect})"]
    for name, value in approval.arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        lines.append(f"  {name}: " + text.replace("\n", "\n    | "))
    return "\n".join([*lines, *filter(None, [approval.reason])])


async def _approve_or_edit(approval: Approval, question: str) -> Decision:
    """Ask whether to run an editable call. An answer of `NAME=VALUE` changes an argument, and asks again."""
    edits: dict[str, Any] = {}
    while "=" in (answer := await ask(f"{question} [y/N, or NAME=VALUE to edit]")):
        try:
            edits |= approval.check_edits(read_edits([answer], approval.arguments | edits))
            question = f"Run it with {json.dumps(edits, ensure_ascii=False)}?"
        except RequestError as error:
            question = f"{error} Run it?"
    return answer.lower() in _YES and (edits or True)


async def _ask_user(question: str, options: Sequence[str]) -> str:
    answer = await ask(
        "\n".join([question, *(f"  {n}. {option}" for n, option in enumerate(options, 1)), ">"])
    )
    return options[int(answer) - 1] if answer.isdecimal() and 1 <= int(answer) <= len(options) else answer


def someone_is_there() -> bool:
    """Return whether there is a terminal to ask at."""
    with _keyboard() as keyboard:
        return keyboard is not None


def terminal_options(yes: bool) -> dict[str, Any]:
    """Return `approve` and `ask_user` for `Synapse`, given `--yes` and whether there is a terminal."""
    there = someone_is_there()
    approve = (lambda _: True) if yes else _approve if there else None
    return {"approve": approve, "ask_user": _ask_user if there else None}
