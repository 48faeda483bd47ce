"""Includes the files that a request or an AGENTS.md names as `@path`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from synapse.cartridges.coding import file_walker
from synapse.cartridges.coding.read_log import ReadLog, version_of
from synapse.cartridges.coding.reading import numbered, read_text
from synapse.core import Context
from synapse.core.events import Note
from synapse.core.registry import may_call
from synapse.core.threads import in_thread
from synapse.errors import ToolError

MAX_FILES = 20
MAX_FILE_CHARS = 16_000
MAX_TOTAL_CHARS = 48_000

_CODE = re.compile(r"^ *(```|~~~).*?^ *\1|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_MENTION = re.compile(r"""(?<![^\s(\[*"'])@(?:"([^"\n]+)"|((?:\\ |\S)+))""")


def mentioned_paths(text: str, folder: Path) -> Iterator[Path]:
    """Yield the existing paths that a text names as `@path` or `@"a path"`, outside code. It blocks."""
    for quoted, bare in dict.fromkeys(_MENTION.findall(_CODE.sub(" ", text))):
        name = (quoted or bare.replace("\\ ", " "))[:1000]
        # Punctuation, a possessive or a line number may follow the name.
        for candidate in (name, re.sub(r"""(:\d+(-\d+)?|['’]s)?[.,;:!?)\]*"']*$""", "", name)):
            if candidate and os.path.exists(path := folder / os.path.expanduser(candidate)):
                yield path
                break


async def attached_files(reads: ReadLog, context: Context) -> str:
    """Return the text of each file that the run's request mentions, if the run may call `read_file`."""
    if "@" not in context.run.request or not may_call(context.run, context.gate.registry.tools["read_file"]):
        return ""
    scope, secrets, parts, room = context.scope, context.gate.secrets, [], MAX_TOTAL_CHARS

    def load(path: Path) -> tuple[Path, str, str]:
        real = scope.resolve(scope.shown(path))
        if real.is_dir():
            entries = [
                e for e in file_walker.entries(scope, real) if not scope.concealment(e.path, by_content=False)
            ]
            return real, "", "\n".join(entry.name + "/" * entry.is_dir() for entry in entries[:200])
        version, limit = version_of(real), min(room, MAX_FILE_CHARS)
        return (
            real,
            version,
            numbered(secrets.mask(read_text(real, scope.shown(path))), {}, limit)[: limit + 200],
        )

    paths = await in_thread(
        lambda: list(dict.fromkeys(mentioned_paths(context.run.request, scope.workspace.cwd)))
    )
    for number, path in enumerate(paths):
        try:
            if number >= MAX_FILES or room <= 0:
                raise ToolError("too much is included already.")
            real, version, text = await in_thread(load, path)
        except (ToolError, OSError) as error:
            fault = secrets.mask(f"@{scope.shown(path)} is not included: {getattr(error, 'reason', error)}")
            context.emit(Note(text=fault))
            parts.append(fault)
            continue
        room -= len(text)
        await reads.note(context, {real: version})
        parts.append(f'<file path="{scope.shown(real)}">\n{text}\n</file>')
    return "\n".join(parts)
