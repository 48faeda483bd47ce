"""The tools that report disk usage and find large files."""

import heapq
import os
import stat
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from synapse.cartridges.system.formatting import check_count, moment, size
from synapse.core import Context
from synapse.errors import BadArguments

MAX_FILES = 200
MAX_WALK_SECONDS = 30

#: Images that are always full.
_IMAGES = ("squashfs", "iso9660", "erofs")
#: Filesystems with no block device that people still store things on.
_DEVICELESS = ("zfs", "nfs", "nfs4", "cifs", "smb3", "virtiofs", "fuse.mergerfs", "fuse.shfs")


class Disk(TypedDict):
    host: str
    path: str
    mount: str
    percent: float
    total: str
    used: str
    free: str
    total_bytes: int
    used_bytes: int
    free_bytes: int
    inodes_percent: float


def check_disk_space(context: Context, path: str = "/") -> Disk:
    """How full the filesystem holding a path, or on a device, is, as `df` counts it."""
    real = context.scope.absolute(path)
    if os.path.exists(real) and real.is_block_device():
        real = _mount_of(real)
    try:
        status = os.statvfs(real)
    except OSError as error:
        raise BadArguments(
            f"Cannot check {path} on {context.scope.workspace.host}: {error.strerror}."
        ) from None
    total, free = status.f_blocks * status.f_frsize, status.f_bavail * status.f_frsize
    used = total - status.f_bfree * status.f_frsize
    return Disk(
        host=context.scope.workspace.host,
        path=str(real),
        mount=str(next(folder for folder in (real, *real.parents) if os.path.ismount(folder))),
        percent=_percent(used, used + free),
        total=size(total),
        used=size(used),
        free=size(free),
        total_bytes=total,
        used_bytes=used,
        free_bytes=free,
        inodes_percent=_percent(status.f_files - status.f_ffree, status.f_files),
    )


def _mount_of(device: Path) -> Path:
    import psutil

    for part in psutil.disk_partitions(all=True):
        if os.path.realpath(part.device) == str(device) and os.path.isdir(part.mountpoint):
            return Path(part.mountpoint)
    raise BadArguments(f"{device} is not mounted. Name a partition or a folder.")


def _percent(part: int, whole: int) -> float:
    return round(100 * part / whole, 1) if whole else 0.0


def list_disks(context: Context) -> list[Disk]:
    """How full each mounted filesystem is, fullest first."""
    import psutil

    disks = {os.stat("/").st_dev: check_disk_space(context)}
    for part in sorted(psutil.disk_partitions(all=True), key=lambda part: len(part.mountpoint)):
        stores = part.device.startswith("/dev/") or part.fstype in _DEVICELESS
        if stores and part.fstype not in _IMAGES and os.path.isdir(part.mountpoint):
            disks.setdefault(os.stat(part.mountpoint).st_dev, check_disk_space(context, part.mountpoint))
    return sorted(disks.values(), key=lambda disk: -disk["percent"])


class Sized(TypedDict):
    path: str
    size: str
    bytes: int


class File(Sized):
    modified: str


class Largest(TypedDict):
    host: str
    path: str
    total: str
    total_bytes: int
    files: list[File]
    folders: list[Sized]
    unreadable: int
    complete: bool


def find_largest_files(context: Context, path: str = "/", limit: int = 10) -> Largest:
    """The largest files under a folder, its largest subfolders, and its total size, on one filesystem.

    `complete` is false if time ran out; `unreadable` counts what permissions hid.
    """
    check_count("limit", limit, MAX_FILES)
    scope = context.scope
    # Names and sizes may be listed anywhere, unless the user has configured a scope.
    also = () if scope.settings.scope.paths else (Path("/"),)
    root = scope.resolve(path, also=also)
    if not root.exists():
        raise BadArguments(f"{path} does not exist on {scope.workspace.host}.")
    walk = _Walk(root)
    largest: list[tuple[int, str, float]] = []
    folders: Counter[str] = Counter()
    for folder, name, taken, modified in walk.files():
        folders[folder] += taken
        if len(largest) == limit and taken <= largest[0][0]:
            continue
        if scope.refusal(Path(name), also=also) is None:
            (heapq.heappushpop if len(largest) == limit else heapq.heappush)(largest, (taken, name, modified))
    shown = [(n, b) for n, b in folders.most_common() if n and scope.refusal(Path(n), also=also) is None]
    return Largest(
        host=scope.workspace.host,
        path=str(root),
        total=size(folders.total()),
        total_bytes=folders.total(),
        files=[
            File(path=name, size=size(taken), bytes=taken, modified=moment(modified))
            for taken, name, modified in sorted(largest, reverse=True)
        ],
        folders=[Sized(path=name, size=size(taken), bytes=taken) for name, taken in shown[:limit]],
        unreadable=walk.unreadable,
        complete=walk.complete,
    )


class _Walk:
    """Walks a folder as `du -x` does: it follows no link, stays on one filesystem and counts a hard link once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.unreadable = 0
        self.complete = True

    def files(self) -> Iterator[tuple[str, str, int, float]]:
        """Yield each file's subfolder of the root (or ""), path, size and modification time."""
        top = self._root.stat()
        if not stat.S_ISDIR(top.st_mode):
            yield "", str(self._root), _taken(top), top.st_mtime
            return
        deadline = time.monotonic() + MAX_WALK_SECONDS
        linked: set[int] = set()
        pending = [("", str(self._root))]
        while pending:
            under, folder = pending.pop()
            for name, status in self._entries(folder):
                if time.monotonic() > deadline:
                    self.complete = False
                    return
                if stat.S_ISDIR(status.st_mode):
                    if status.st_dev == top.st_dev:
                        pending.append((under or name, name))
                elif stat.S_ISREG(status.st_mode) and status.st_ino not in linked:
                    if status.st_nlink > 1:
                        linked.add(status.st_ino)
                    yield under, name, _taken(status), status.st_mtime

    def _entries(self, folder: str) -> Iterator[tuple[str, os.stat_result]]:
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    try:
                        yield entry.path, entry.stat(follow_symlinks=False)
                    except FileNotFoundError:
                        continue
        except OSError:
            self.unreadable += 1


def _taken(status: os.stat_result) -> int:
    """Return a file's size, or its allocated size if it is sparse: /var/log/lastlog can claim terabytes."""
    return min(status.st_size, status.st_blocks * 512)
