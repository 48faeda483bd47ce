"""Describes a repository's branch, status and layout for the model at the start of a conversation."""

from __future__ import annotations

import contextlib
import os
from collections import deque
from pathlib import Path

from synapse.cartridges.coding import file_walker
from synapse.cartridges.coding.hidden_paths import git_folders
from synapse.cartridges.coding.repository import Repository
from synapse.cartridges.coding.sandbox import Sandbox
from synapse.cartridges.coding.write_monitor import GENERATED_FOLDERS
from synapse.core.threads import in_thread
from synapse.errors import ToolError
from synapse.policy.scope import Scope, inside

MAX_MAP_CHARS = 420
_MAX_CHANGED = 6
_MAX_LISTED_FOLDERS = 40


async def overview(sandbox: Sandbox) -> str:
    """Describe the workspace in a few lines. Outside a repository, there is no description."""
    scope = sandbox.scope
    if not await in_thread(git_folders, scope.workspace.root):
        return ""
    lines = []
    with contextlib.suppress(ToolError):
        repository = Repository(sandbox, await sandbox.plain_session())
        branch, *items = await repository.names("status", "--porcelain", "--branch", "--no-renames")
        paths = {str(repository.root / item[3:]): item[:2].strip() for item in items}
        changed = [f"{state} {scope.shown(path)}" for path, state in paths.items() if not scope.refusal(path)]
        more = f" and {len(changed) - _MAX_CHANGED} more" * (len(changed) > _MAX_CHANGED)
        status = f"Uncommitted: {', '.join(changed[:_MAX_CHANGED])[:300]}{more}" if changed else "Clean"
        lines.append(f"Git branch: {branch[3:100]}. {status}.")
    return "\n".join([*lines, f"Files: {await in_thread(repository_map, scope)}"])


def repository_map(scope: Scope) -> str:
    """List the working directory, and open its folders breadth first while they fit. It blocks."""
    top = scope.workspace.cwd
    listings = {top: _listing(scope, top)}
    names, room = listings[top], MAX_MAP_CHARS
    total = len(names)
    while len(" ".join(names)) > room:
        names.pop()
    room -= len(" ".join(names))
    pending = deque(top / name for name in names if name.endswith("/"))
    for _ in range(_MAX_LISTED_FOLDERS):
        if not pending:
            break
        inner = _listing(scope, folder := pending.popleft())
        if len(" ".join(inner)) + 2 > room:
            inner = [*(name for name in inner if name.endswith("/")), "…"]
        if inner not in ([], ["…"]) and (size := len(" ".join(inner)) + 2) <= room:
            listings[folder], room = inner, room - size
            pending += [folder / name for name in inner if name.endswith("/")]

    def render(folder: Path) -> str:
        return " ".join(
            n + (f"({render(folder / n)})" if folder / n in listings else "") for n in listings[folder]
        )

    return render(top) + f" and {total - len(names)} more" * (total > len(names))


def _listing(scope: Scope, folder: Path) -> list[str]:
    """Return a folder's visible entries, its folders first."""

    def is_shown(entry: os.DirEntry[str]) -> bool:
        in_scope = inside(entry.path, scope.roots) or any(inside(root, [entry.path]) for root in scope.roots)
        is_noise = (
            entry.name.startswith(".") or entry.name in GENERATED_FOLDERS or not entry.name.isprintable()
        )
        return in_scope and not is_noise and not scope.concealment(entry.path, by_content=False)

    with contextlib.suppress(OSError):
        found = filter(is_shown, file_walker.entries(scope, folder)[:2000])
        names = [each.name + "/" * each.is_dir(follow_symlinks=False) for each in found]
        return sorted(names, key=lambda name: not name.endswith("/"))
    return []
