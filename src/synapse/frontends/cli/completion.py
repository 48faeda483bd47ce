"""Tab completion in the chat: /commands, and @files anywhere in a line."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import time
from collections.abc import Iterator, Mapping

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from synapse.cartridges.coding import file_walker
from synapse.errors import ToolError
from synapse.policy.scope import Scope

_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"]*)|((?:\\ |[^\s"])*))$')
_MAX_SHOWN = 50
_MAX_FILES = 50_000
_CACHE_SECONDS = 10


class ChatCompleter(Completer):
    """Completes commands, and the files that the scope allows and git does not ignore. It blocks."""

    def __init__(self, commands: Mapping[str, str], scope: Scope) -> None:
        self._commands = commands
        self._scope = scope
        self._files: list[str] = []
        self._stale_at = 0.0

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor
        if mention := _MENTION.search(document.current_line_before_cursor):
            typed = mention[1] or (mention[2] or "").replace("\\ ", " ")
            for name in list(itertools.islice(self._in_folder(typed), _MAX_SHOWN)) or self._anywhere(typed):
                yield Completion("@" + name.replace(" ", "\\ "), -len(mention[0]), display=name)
        elif text.startswith("/"):
            for name, about in list(self._commands.items()):
                if name.startswith(text):
                    yield Completion(name, -len(text), display_meta=about)

    def _in_folder(self, typed: str) -> Iterator[str]:
        """Yield the paths that start with the typed text."""
        folder, slash, start = typed.rpartition("/")
        with contextlib.suppress(OSError, ToolError):
            for entry in file_walker.entries(self._scope, self._scope.absolute(folder + slash or ".")):
                fits = entry.name.startswith(start) and (start or not entry.name.startswith("."))
                if fits and self._is_offered(entry.path, entry.is_dir()):
                    yield f"{folder}{slash}{entry.name}{'/' * entry.is_dir()}"

    def _anywhere(self, typed: str) -> list[str]:
        """Return the files at any depth whose path contains the typed text, the best first."""
        scope, wanted = self._scope, typed.lower()
        if time.monotonic() > self._stale_at:
            paths = itertools.islice(file_walker.walk(scope, [scope.workspace.cwd]), _MAX_FILES)
            self._files = [path.removeprefix(f"{scope.workspace.cwd}/") for path in paths]
            self._stale_at = time.monotonic() + _CACHE_SECONDS
        found = [name for name in self._files if wanted in name.lower()]
        found.sort(key=lambda name: (not os.path.basename(name).lower().startswith(wanted), len(name)))
        offered = (name for name in found if self._is_offered(str(scope.workspace.cwd / name), False))
        return list(itertools.islice(offered, _MAX_SHOWN))

    def _is_offered(self, path: str, is_folder: bool) -> bool:
        leads_to_scope = is_folder and any(root.is_relative_to(path) for root in self._scope.roots)
        return path.isprintable() and (leads_to_scope or not self._scope.refusal(path))
