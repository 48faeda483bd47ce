"""Records exactly which files a command changes, and copies each one just before it does.

Only the command's own processes are monitored, so what the user saves meanwhile is never taken for its work.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import select
import signal
import socket
import stat
import threading
import time
import uuid
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from synapse.cartridges.coding import atomic_io, seccomp
from synapse.cartridges.coding.atomic_io import FileEntry
from synapse.cartridges.coding.blobs import BlobStore
from synapse.cartridges.coding.changes import Change, joined
from synapse.policy.scope import OWN_CONFIG, Scope, inside

#: Installed packages and caches, which a tool can make again. Changes in them are not recorded.
GENERATED_FOLDERS = frozenset(
    {"node_modules", "site-packages", "__pycache__", ".venv", ".tox", ".nox", ".gradle", ".next", ".nuxt"}
    | {".turbo", ".parcel-cache", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}
)
CONFIG_NAMES = (*OWN_CONFIG, ".env")
#: What a virtual environment puts in its folder. That folder may hold the user's files as well.
_VENV_PART = re.compile(
    r"|/(bin|lib64|include|share|etc|lib/(python|pypy)[^/]*)(/.*)?|/(lib|pyvenv\.cfg|CACHEDIR\.TAG|\.gitignore|\.lock)",
    re.DOTALL,
)
_PACKAGE_FILE = re.compile(r"/(node_modules|site-packages)/(?!\.|.*__pycache__)")
_IN_PLACE = ("open", "append")
_POLL_SECONDS = 0.01
#: After this long, a call that has left its file unchanged is taken to have finished.
_IDLE_SECONDS = 1.0
_F_SETSIG, _F_SETLEASE = 10, 1024


class _OverLimit(Exception):
    """A file does not fit in what may be copied for one command."""


@dataclass
class _Pending:
    """A path that the command has begun to change."""

    before: FileEntry | None
    #: The path's status and the time, at the command's last call on it.
    status: os.stat_result | None
    at: float
    #: That call keeps the inode, so a new inode means that someone else has replaced the file.
    in_place: bool


class WriteMonitor:
    """Serves one command's seccomp listener on a thread. The launcher sends the listener through `channel`.

    Paths in `named` are recorded even inside a generated folder.
    """

    def __init__(self, scope: Scope, named: Collection[str] = ()) -> None:
        self._scope = scope
        self._named = named
        self._blobs = BlobStore(scope)
        self._room = self._blobs.limit
        self._pending: dict[str, _Pending] = {}
        self._finished: list[Change] = []
        #: The folders that were found to be a virtual environment or a tagged cache, each with the file that says so.
        self._marks: dict[str, str] = {}
        self._lock = threading.Lock()
        #: The paths that the command was stopped from changing, because they could not be copied.
        self.blocked: dict[str, str] = {}
        #: Those of `CONFIG_NAMES` that the command has tried to write.
        self.config_written: set[str] = set()
        #: Whether it has written among installed packages, which is not recorded.
        self.changed_packages = False
        #: Whether the path of any call could be read, which shows that monitoring works here.
        self.has_seen_paths = False
        #: Set in the command's environment, to find its processes that detach themselves.
        self.marker = {"SYNAPSE_COMMAND_ID": uuid.uuid4().hex}
        self._socket, self.channel = socket.socketpair()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def take(self) -> list[Change]:
        """Return the changes that have finished since the last call. It blocks."""
        with self._lock:
            finished, self._finished = self._finished, []
        # A folder may have become a cache only after the command replaced what the user had in it.
        return [c for c in joined(finished) if c.before or not self._is_generated(str(c.path))]

    def stop(self) -> list[Change]:
        """Stop once the command has ended, and return its remaining changes. It blocks."""
        self.channel.close()
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()
        for path in list(self._pending):
            self._finish(path)
        return self.take()

    def _serve(self) -> None:
        listeners = socket.recv_fds(self._socket, 1, 1)[1]
        if not listeners:
            return
        listener, poller, checked = listeners[0], select.poll(), 0.0
        os.set_inheritable(listener, False)
        poller.register(listener, select.POLLIN)
        poller.register(self._socket, select.POLLIN)
        try:
            while True:
                ready = dict(poller.poll(_POLL_SECONDS * 1000 if self._pending else None))
                if ready.get(listener, 0) & select.POLLHUP:
                    return
                if self._socket.fileno() in ready:
                    self._kill_survivors()
                    return
                if ready and (call := seccomp.receive(listener)):
                    seccomp.answer(listener, call, allow=self._prepare(call))
                if time.monotonic() - checked > _POLL_SECONDS:
                    self._finish_closed_files()
                    checked = time.monotonic()
        finally:
            os.close(listener)

    def _kill_survivors(self) -> None:
        """Kill any daemon that the command left behind: without a listener, its writes would all fail."""
        import psutil

        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if self.marker.items() <= process.environ().items():
                    process.kill()

    def _prepare(self, call: seccomp.PausedCall) -> bool:
        """Copy what a call is about to change. Return whether the call may go on."""
        paths = list(call.paths)
        self.has_seen_paths |= bool(paths)
        self.config_written.update(name for name in map(os.path.basename, paths) if name in CONFIG_NAMES)
        if call.kind == "rename":
            for folder in (path for path in call.paths if self._is_walked(path)):
                paths += [base + name for name in self._names_under(folder) for base in call.paths]
        elif call.kind in _IN_PLACE:
            paths += [name for path in call.paths for name in self._hard_links(path)]
        for path in paths:
            try:
                if self._is_recorded(path, call.pid):
                    self._begin(path, call.kind)
            except (_OverLimit, OSError) as error:
                if call.kind != "append":  # Appending destroys nothing.
                    self.blocked[path] = getattr(error, "strerror", None) or "over SYNAPSE_UNDO_LIMIT_MB"
                    return False
        return True

    def _hard_links(self, path: str) -> list[str]:
        """Return a file's other names in the scope, which a write to it changes too."""
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            if stat.S_ISREG(status.st_mode) and status.st_nlink > 1 and inside(path, self._scope.roots):
                return [
                    name
                    for name in self._names_by_inode.get((status.st_dev, status.st_ino), ())
                    if name != path
                ]
        return []

    @cached_property
    def _names_by_inode(self) -> dict[tuple[int, int], list[str]]:
        found: dict[tuple[int, int], list[str]] = {}
        for root in map(str, self._scope.roots):
            for name in self._names_under(root):
                with contextlib.suppress(OSError):
                    status = os.lstat(root + name)
                    found.setdefault((status.st_dev, status.st_ino), []).append(root + name)
        return found

    def _is_walked(self, path: str) -> bool:
        is_folder = os.path.isdir(path) and not os.path.islink(path)
        return is_folder and inside(path, self._scope.roots) and not self._is_generated(path)

    def _names_under(self, folder: str) -> list[str]:
        found = []
        for parent, folders, files in os.walk(folder):
            folders[:] = [name for name in folders if name not in GENERATED_FOLDERS]
            found += [f"{parent[len(folder) :]}/{name}" for name in (*folders, *files)]
        return found

    def _is_recorded(self, path: str, pid: int) -> bool:
        if not inside(path, self._scope.roots) or inside(path, [self._blobs.folder.parent]):
            return False
        if "/.git/" in f"{path}/" and Path(f"/proc/{pid}/comm").read_text().startswith("git"):
            return False
        self.changed_packages |= bool(_PACKAGE_FILE.search(path))
        return not (self._is_generated(path) or self._scope.concealment(path, by_content=False))

    def _is_generated(self, path: str) -> bool:
        if (
            path in self._named
            and os.path.basename(path) not in GENERATED_FOLDERS
            and not self._mark_of(path)
        ):
            return False
        folder, roots = path, self._scope.roots
        while folder != "/" and inside(parent := os.path.dirname(folder), roots):
            if os.path.basename(folder) in GENERATED_FOLDERS:
                return True
            mark = self._mark_of(folder)
            if mark == "CACHEDIR.TAG" or (mark and _VENV_PART.fullmatch(path, len(folder))):
                return True
            folder = parent
        return False

    def _mark_of(self, folder: str) -> str:
        if os.path.exists(f"{folder}/pyvenv.cfg"):
            self._marks[folder] = "pyvenv.cfg"
        elif folder not in self._marks and os.path.exists(f"{folder}/CACHEDIR.TAG"):
            self._marks[folder] = "CACHEDIR.TAG"
        return self._marks.get(folder, "")

    def _begin(self, path: str, kind: str) -> None:
        try:
            status = atomic_io.status_of(path)
        except OSError:  # The call will fail for the same reason.
            return
        if status and (kind == "create" or stat.S_IFMT(status.st_mode) not in atomic_io.RESTORABLE_TYPES):
            return
        if path in self._pending:
            before = self._pending[path].before
        else:
            size = status.st_size if status and stat.S_ISREG(status.st_mode) else 0
            if size > self._room:
                raise _OverLimit
            before = self._blobs.copy(path)
            self._room -= size
        self._pending[path] = _Pending(before, status, time.monotonic(), kind in _IN_PLACE)

    def _finish_closed_files(self) -> None:
        """Note each file as the command left it, so that a later save by the user is a separate change."""
        now = time.monotonic()
        for path, pending in list(self._pending.items()):
            with contextlib.suppress(OSError):
                status = atomic_io.status_of(path)
                wait = _IDLE_SECONDS if _stamp(status) == _stamp(pending.status) else _POLL_SECONDS
                is_file = status is not None and stat.S_ISREG(status.st_mode)
                if now - pending.at >= wait and not (is_file and _is_open_for_writing(path)):
                    self._finish(path)

    def _finish(self, path: str) -> None:
        pending, after, certain = self._pending.pop(path), None, False
        with contextlib.suppress(OSError):
            status = atomic_io.status_of(path)
            if status is None or status.st_size <= self._blobs.limit:
                after = self._blobs.copy(path)
                inodes = {each.st_ino if each else None for each in (pending.status, status)}
                certain = not (pending.in_place and pending.status and len(inodes) > 1)
        if after == pending.before and after:
            self._room += after.size if after.is_file else 0
        elif after or pending.before:
            with self._lock:
                self._finished.append(Change(Path(path), pending.before, after, certain=certain))


def _stamp(status: os.stat_result | None) -> tuple[int, ...]:
    return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode) if status else ()


def _is_open_for_writing(path: str) -> bool:
    """Ask for a read lease, which the kernel grants only if no process has the file open for writing."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        fcntl.fcntl(descriptor, _F_SETSIG, signal.SIGURG)  # A broken lease sends SIGIO, which would kill us.
        fcntl.fcntl(descriptor, _F_SETLEASE, fcntl.F_RDLCK)
    except OSError:
        return True
    finally:
        os.close(descriptor)
    return False
