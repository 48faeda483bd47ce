"""Reads and writes functions as local files, and opens one in the user's editor."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from synapse.errors import ConfigError, FunctionError, RequestError, SynapseError
from synapse.frontends.cli.terminal import can_ask, confirm, note
from synapse.settings.files import read_text

T = TypeVar("T")

#: Room for tens of thousands of examples.
MAX_FILE_BYTES = 8_000_000


def read_files(paths: Sequence[Path]) -> dict[str, str]:
    """Return the text of each file, and of each folder's `.py` files except those that begin with `_` or a dot."""
    files = [file for path in paths for file in (sorted(path.glob("[!_.]*.py")) if path.is_dir() else [path])]
    if not files:
        raise RequestError(f"There are no .py files in {', '.join(map(str, paths))}.")
    return {str(file): read_text(file, MAX_FILE_BYTES) for file in files}


def write_files(folder: Path, files: Mapping[str, str], *, force: bool) -> list[Path]:
    """Write the files that differ, and return them. Without `force`, refuse if any would lose a line."""
    if folder.exists() and not folder.is_dir():
        raise RequestError(f"{folder} is a file. Give a folder.")
    changed = {}
    for name, text in files.items():
        path = folder / name
        old = read_text(path, MAX_FILE_BYTES) if path.exists() else ""
        if not force and Counter(old.split("\n")) - Counter(text.split("\n")):
            raise RequestError(
                f"{path} has lines that the stored function lacks, so nothing was written. "
                "Import it first, or overwrite it with --force."
            )
        if old != text:
            changed[path] = text
    for path, text in changed.items():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="\n")
    return list(changed)


def in_editor(name: str, text: str, save: Callable[[str], T]) -> T:
    """Open the text in the user's editor until `save` accepts it. If they give up, their file is kept."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("vi" if can_ask() else "")
    if not editor:
        raise RequestError("There is no terminal to edit in. Give --file, or set EDITOR.")
    path = Path(tempfile.mkdtemp(prefix="synapse-")) / f"{name}.py"
    path.write_text(text, encoding="utf-8")
    try:
        saved = _until_saved(editor, path, save)
    except SynapseError as error:
        again = f"synapse functions edit {name} --file {path}"
        raise FunctionError(f"{error} Nothing was changed. To go on from your text: {again}") from None
    shutil.rmtree(path.parent)
    return saved


def _until_saved(editor: str, path: Path, save: Callable[[str], T]) -> T:
    while True:
        # Through the shell, as git does, so that the setting may hold flags.
        if code := subprocess.run(f"{editor} {shlex.quote(str(path))}", shell=True, check=False).returncode:
            raise ConfigError(f"The editor ({editor}) ended with status {code}.")
        try:
            return save(read_text(path, MAX_FILE_BYTES))
        except FunctionError as error:
            if not can_ask():
                raise
            note(str(error))
            if not confirm("Edit it again?"):
                raise
