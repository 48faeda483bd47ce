"""Builds bubblewrap's arguments: an empty root, with only what a command needs mounted in it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from synapse.cartridges.coding import toolchains
from synapse.cartridges.coding.hidden_paths import Survey, git_folders
from synapse.policy.scope import Scope, inside

# Root keeps its capabilities in a new namespace unless it drops them, and could then unmount what hides a file.
ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
#: Where the sandbox shows the files that Synapse has prepared for it.
PREPARED = "/run/synapse"


@dataclass(frozen=True)
class Access:
    """What one command may do."""

    writes: bool = False
    #: It runs git, which sees tracked secret files that are unchanged.
    git: bool = False
    #: It sees the whole workspace, as a test runner or a compiler must, even if the scope is narrower.
    workspace: bool = True
    #: Its git commands only read, so git's data stays read-only even though it writes elsewhere.
    git_only_reads: bool = False

    @property
    def writes_git(self) -> bool:
        """Whether it may write git's data, except for hooks and config."""
        return self.git and self.writes and not self.git_only_reads


def arguments(
    scope: Scope, access: Access, found: Survey, scratch: Path, shown: Collection[str] = ()
) -> list[str]:
    """Return the mount arguments. `shown` are hidden paths that stay readable all the same. It blocks."""
    home, root = str(Path.home()), str(scope.workspace.root)
    roots = [str(each) for each in scope.roots]
    mounts: dict[str, tuple[str, ...]] = {}

    def bind(path: str | Path, *, writable: bool = False, source: Path | None = None) -> None:
        mounts[str(path)] = ("--bind-try" if writable else "--ro-bind-try", str(source or path))

    for path in toolchains.SYSTEM:
        if os.path.islink(path):
            mounts[path] = ("--symlink", os.readlink(path))
        else:
            bind(path)
    bind("/tmp", writable=True, source=scratch / "tmp")
    bind(PREPARED, source=scratch / "prepared")
    for path in (*toolchains.readable(scope), *found.sources):
        bind(path)
    if not inside(home, [root, *roots]):
        for name in (".cache", ".npm"):
            bind(f"{home}/{name}", writable=True, source=scratch / name)
        for path in toolchains.caches():
            bind(path, writable=access.writes)
        for number, (path, text) in enumerate(toolchains.configs().items()):
            prepare(scratch / f"config{number}", text)
            bind(path, source=scratch / f"config{number}")
    if access.workspace:
        bind(root)
    for path in roots:
        if access.writes and not os.path.lexists(path) and not os.path.splitext(path)[1]:
            os.makedirs(path, exist_ok=True)
        bind(path, writable=access.writes)
    sources = [path for path, mount in mounts.items() if mount[-1] == path]

    guarded = [path for path in (*found.fixed, *shown) if inside(path, sources)]
    for path in guarded:
        bind(path)
    for folder in git_folders(scope.workspace.root) if access.workspace else ():
        bind(folder, writable=access.writes_git)
        if access.writes_git:
            with contextlib.suppress(OSError):
                (folder / "hooks").mkdir(exist_ok=True)
            for name in ("config", "config.worktree", "commondir", "gitdir", "hooks", "modules", "worktrees"):
                bind(folder / name)

    hidden = [p for p in (*found.hidden, *toolchains.SYSTEM_SECRETS) if p not in shown and inside(p, sources)]
    hidden = [path for path in hidden if os.path.exists(path)]
    # A folder that is a mount point cannot be renamed, and so cannot carry a hidden file out of the next survey.
    for path in (*hidden, *guarded) if access.writes else ():
        for parent in map(str, Path(path).parents):
            if parent not in mounts and inside(parent, roots) and not inside(parent, guarded):
                bind(parent, writable=True)
    covers = [path for path in hidden if os.path.isdir(path)]
    mounts = {path: mount for path, mount in mounts.items() if not inside(path, covers)}
    for path in hidden:
        if not inside(os.path.dirname(path), covers):
            # An empty file, unlike a device, is no surprise to a program that loads `.env`.
            bind(path, source=scratch / ("no-files" if path in covers else "no-text"))

    # Under /tmp, a write beside the workspace would land in the scratch folder, and seem to have worked.
    frames = {
        "/".join(path.split("/")[:3])
        for path in (*mounts, str(scope.workspace.cwd))
        if path.startswith("/tmp/")
    }
    frames = {frame for frame in frames if frame not in mounts and not inside(frame, sources)}
    mounts |= dict.fromkeys(frames, ("--tmpfs",)) | {"/proc": ("--proc",), "/dev": ("--dev",)}
    mounts.setdefault(str(scope.workspace.cwd), ("--dir",))
    if "/" in mounts:
        mounts = {
            path: mount for path, mount in mounts.items() if mount[0] != "--symlink" and path != PREPARED
        }
        mounts |= {"/run": ("--tmpfs",), PREPARED: ("--ro-bind", str(scratch / "prepared"))}
    ordered = sorted(mounts, key=lambda path: len(Path(path).parts))
    sealed = [*frames, *([] if "/" in mounts else ["/"])]
    return [
        *(word for path in ordered for word in (*mounts[path], path)),
        *(word for path in sealed for word in ("--remount-ro", path)),
    ]


def prepare(file: Path, text: str) -> None:
    """Write a scratch file unless it already has this text: another command may be reading it."""
    data = os.fsencode(text)
    if not file.exists() or file.read_bytes() != data:
        file.write_bytes(data)
