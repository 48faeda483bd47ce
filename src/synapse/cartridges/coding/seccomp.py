"""Linux's seccomp user notification, used to pause a command's system calls that change files.

This is for undo, and is no security boundary: the sandbox's mounts decide what a command may write.
"""

from __future__ import annotations

import errno
import fcntl
import os
import platform
import struct
import sys
from dataclasses import dataclass
from typing import NamedTuple

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_AT_FDCWD = -100
_IO_URING_SETUP = 425
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_CONTINUE = 1
_MAX_LINKS = 40
_X32_CALLS = 0x40000000


class _Syscall(NamedTuple):
    kind: str
    #: Its number on x86-64 and on ARM64.
    numbers: tuple[int, int | None]
    #: For each path that it changes, the positions of the folder's descriptor and of the name.
    paths: tuple[tuple[int | None, int | None], ...]
    #: The position of the flags of `open`.
    flags: int | None = None


_SYSCALLS = {
    "open": _Syscall("open", (2, None), ((None, 0),), 1),
    "openat": _Syscall("open", (257, 56), ((0, 1),), 2),
    "openat2": _Syscall("openat2", (437, 437), ((0, 1),)),
    "creat": _Syscall("open", (85, None), ((None, 0),)),
    "truncate": _Syscall("open", (76, 45), ((None, 0),)),
    "chmod": _Syscall("chmod", (90, None), ((None, 0),)),
    "fchmod": _Syscall("chmod", (91, 52), ((0, None),)),
    "fchmodat": _Syscall("chmod", (268, 53), ((0, 1),)),
    "fchmodat2": _Syscall("chmod", (452, 452), ((0, 1),)),
    "rename": _Syscall("rename", (82, None), ((None, 0), (None, 1))),
    "renameat": _Syscall("rename", (264, 38), ((0, 1), (2, 3))),
    "renameat2": _Syscall("rename", (316, 276), ((0, 1), (2, 3))),
    "unlink": _Syscall("remove", (87, None), ((None, 0),)),
    "rmdir": _Syscall("remove", (84, None), ((None, 0),)),
    "unlinkat": _Syscall("remove", (263, 35), ((0, 1),)),
    "mkdir": _Syscall("create", (83, None), ((None, 0),)),
    "mkdirat": _Syscall("create", (258, 34), ((0, 1),)),
    "link": _Syscall("create", (86, None), ((None, 1),)),
    "linkat": _Syscall("create", (265, 37), ((2, 3),)),
    "symlink": _Syscall("create", (88, None), ((None, 1),)),
    "symlinkat": _Syscall("create", (266, 36), ((1, 2),)),
}
#: For each machine: its column in `numbers`, its audit architecture, and the number of `seccomp` itself.
_MACHINES = {"x86_64": (0, 0xC000003E, 317), "aarch64": (1, 0xC00000B7, 277)}
SUPPORTED = sys.platform == "linux" and platform.machine() in _MACHINES
_COLUMN, _ARCHITECTURE, SECCOMP_SYSCALL = _MACHINES.get(platform.machine(), _MACHINES["x86_64"])
_BY_NUMBER = {n: call for call in _SYSCALLS.values() if (n := call.numbers[_COLUMN]) is not None}


@dataclass(frozen=True)
class PausedCall:
    """A system call that waits for `answer`. `kind` is open, append, chmod, rename, remove or create."""

    id: int
    pid: int
    kind: str = ""
    #: The real paths that it is about to change. There are none if they could not be read.
    paths: tuple[str, ...] = ()


def filter_program() -> bytes:
    """Return the BPF program that pauses each call that can change a file."""
    load, if_equal, if_set, give = 0x20, 0x15, 0x45, 0x06
    allow, notify = (give, 0, 0, 0x7FFF0000), (give, 0, 0, 0x7FC00000)
    missing = (give, 0, 0, 0x00050000 | errno.ENOSYS)
    # Writes by 32-bit calls or through io_uring would not be seen. Programs fall back from io_uring by themselves.
    code = [(load, 0, 0, 4), (if_equal, 1, 0, _ARCHITECTURE), missing, (load, 0, 0, 0)]
    code += [(if_set, 0, 1, _X32_CALLS), missing, (if_equal, 0, 1, _IO_URING_SETUP), missing]
    for number, call in _BY_NUMBER.items():
        body = [notify]
        if call.flags is not None:
            body = [(load, 0, 0, 16 + 8 * call.flags), (if_set, 0, 1, _WRITE_FLAGS), notify, allow]
        code += [(if_equal, 0, len(body), number), *body]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in (*code, allow))


def receive(listener: int) -> PausedCall | None:
    """Return the next paused call, or None if its process has died meanwhile."""
    notice = bytearray(80)
    try:
        fcntl.ioctl(listener, _RECEIVE, notice)
    except (FileNotFoundError, InterruptedError):
        return None
    number, pid, _, syscall, _, _, *arguments = struct.unpack("QIIiIQ6Q", notice)
    call = _BY_NUMBER[syscall]
    try:
        kind, flags = call.kind, os.O_TRUNC if call.flags is None else arguments[call.flags]
        if kind == "openat2":
            kind, flags = "open", struct.unpack("Q", _read_memory(pid, arguments[2], 8))[0]
        if not flags & _WRITE_FLAGS:
            return PausedCall(number, pid)
        paths = tuple(_path(pid, arguments, *places, kind in ("open", "chmod")) for places in call.paths)
    except (OSError, OverflowError, struct.error):
        return PausedCall(number, pid)
    appends = flags & os.O_APPEND and not flags & os.O_TRUNC
    return PausedCall(number, pid, "append" if appends else kind, paths)


def answer(listener: int, call: PausedCall, *, allow: bool) -> None:
    """Let the call go on, or make it fail with EPERM."""
    reply = struct.pack("QqiI", call.id, 0, *((0, _CONTINUE) if allow else (-errno.EPERM, 0)))
    try:
        fcntl.ioctl(listener, _SEND, reply)
    except FileNotFoundError:  # Its process was killed.
        return


def _path(pid: int, arguments: list[int], folder: int | None, name: int | None, follow: bool) -> str:
    path = "" if name is None else os.fsdecode(_read_memory(pid, arguments[name], 4096).partition(b"\0")[0])
    if not path.startswith("/"):
        descriptor = _AT_FDCWD if folder is None else (arguments[folder] + 2**31) % 2**32 - 2**31
        base = os.readlink(f"/proc/{pid}/" + ("cwd" if descriptor == _AT_FDCWD else f"fd/{descriptor}"))
        path = os.path.join(base, path)
    return _resolved(pid, path, follow)


def _resolved(pid: int, path: str, follow: bool) -> str:
    """Resolve a path's links as the process sees them: its `/tmp` and `/proc/self` are not Synapse's."""
    pending, real, links = [name for name in reversed(path.split("/")) if name not in ("", ".")], "", 0
    while pending:
        name = pending.pop()
        step = real.rpartition("/")[0] if name == ".." else f"{real}/{name}"
        own = step.removeprefix("/proc/self")
        try:
            is_link = name != ".." and (pending or follow) and links < _MAX_LINKS and own
            target = os.readlink(f"/proc/{pid}{'/root' * (own == step)}{own}") if is_link else ""
        except OSError:
            target = ""
        if target:
            pending += [name for name in reversed(target.split("/")) if name not in ("", ".")]
            real, links = "" if target.startswith("/") else real, links + 1
        else:
            real = step
    return real or "/"


def _read_memory(pid: int, address: int, size: int) -> bytes:
    descriptor = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(descriptor, size, address)
    finally:
        os.close(descriptor)
