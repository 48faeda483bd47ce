"""`LineEditor`: the chat's input line, which stays open while a run prints above it."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path
from typing import Any

from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.application import in_terminal
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.buffer import Buffer, CompletionState
from prompt_toolkit.completion import CompleteEvent, ThreadedCompleter
from prompt_toolkit.formatted_text import AnyFormattedText, merge_formatted_text
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output
from rich.console import Console

from synapse.frontends.cli import prompts
from synapse.frontends.cli.completion import ChatCompleter
from synapse.frontends.cli.live_area import last_lines
from synapse.policy.scope import Scope

_HINT: AnyFormattedText = [("ansibrightblack", "Type to steer the run. Ctrl-C stops it.")]
_REDRAW_SECONDS = 0.05
#: Rows that the live area leaves for the input line.
_INPUT_ROWS = 4


class _MaskedHistory(FileHistory):
    """The history file, in which secrets are masked."""

    def __init__(self, file: Path, mask: Callable[[str], str]) -> None:
        file.touch(mode=0o600)
        super().__init__(file)
        self._mask = mask

    def store_string(self, string: str) -> None:
        super().store_string(self._mask(string))


class LineEditor:
    """Reads requests, with history and completion. During a run it is also the run's `LiveArea`."""

    def __init__(self, scope: Scope, commands: Mapping[str, str], mask: Callable[[str], str]) -> None:
        #: Text that the next prompt starts with.
        self.draft = ""
        self._content: Callable[[], Any] | None = None
        shared: dict[str, Any] = {
            "history": _MaskedHistory(scope.settings.home / "chat_history", mask),
            "completer": ThreadedCompleter(ChatCompleter(commands, scope)),
            "output": create_output(always_prefer_tty=True),
            "key_bindings": _key_bindings(),
        }
        self._idle: PromptSession[str] = PromptSession(auto_suggest=AutoSuggestFromHistory(), **shared)
        self._busy: PromptSession[str] = PromptSession(
            self._message, placeholder=_HINT, erase_when_done=True, complete_while_typing=False, **shared
        )
        self._busy.app.min_redraw_interval = _REDRAW_SECONDS

    async def read(self) -> str:
        """Return the next line. Ctrl-C raises `KeyboardInterrupt`, and Ctrl-D `EOFError`."""
        draft, self.draft = self.draft, ""
        return await self._idle.prompt_async([("bold ansigreen", "› ")], default=draft)

    @contextlib.asynccontextmanager
    async def during_run(
        self, on_line: Callable[[str], None], stop: Callable[[], object]
    ) -> AsyncIterator[None]:
        """Keep the line open. Each line goes to `on_line`, Ctrl-D as /exit, and Ctrl-C calls `stop`."""
        opened = asyncio.Event()

        def accept(buffer: Buffer) -> bool:
            self._erase()
            on_line(buffer.text)
            return False

        async def listen() -> None:
            try:
                await self._busy.prompt_async(
                    pre_run=opened.set, handle_sigint=False, set_exception_handler=False
                )
            except KeyboardInterrupt:
                stop()
            except EOFError:
                on_line("/exit")
            finally:
                opened.set()

        self._busy.default_buffer.accept_handler = accept
        task = asyncio.create_task(listen())
        try:
            await opened.wait()
            with prompts.input_paused_by(in_terminal):
                yield
        finally:
            self._content, self.draft = None, self._busy.default_buffer.text
            task.cancel()
            await asyncio.wait([task])

    def show(self, content: Callable[[], Any]) -> None:
        self._content = content
        self._busy.app.invalidate()

    def clear(self) -> None:
        self._content = None
        self._erase()

    def _erase(self) -> None:
        """Take the line off the screen. It is drawn again once the caller yields to the event loop."""
        app = self._busy.app
        if app.is_running:
            app.renderer.erase()
            app.invalidate()

    def _message(self) -> AnyFormattedText:
        above = ""
        if self._content:
            size = self._busy.app.output.get_size()
            console = Console(force_terminal=True, width=max(size.columns - 1, 10), height=size.rows)
            with console.capture() as captured:
                console.print(last_lines(console, self._content(), size.rows - _INPUT_ROWS))
            above = captured.get()
        return merge_formatted_text([ANSI(above), [("ansibrightblack", "» ")]])


def _key_bindings() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @keys.add("tab")
    def complete(event: KeyPressEvent) -> None:
        # The default binding drops a Tab that is pressed while completions are still being looked up.
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_next()
            return
        found = list(
            buffer.completer.get_completions(buffer.document, CompleteEvent(completion_requested=True))
        )
        if len(found) == 1:
            buffer.apply_completion(found[0])
        elif found:
            buffer.complete_state = CompletionState(buffer.document, found)
            buffer.complete_next()

    return keys
