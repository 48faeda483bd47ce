"""The tools behind a function's `open`, `pathlib`, `os` and `platform`. No model is shown them."""

import contextlib
import getpass
import os
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from synapse.cartridges.system.settings import SystemSettings
from synapse.core import Context, Tool
from synapse.errors import BadArguments
from synapse.policy.scope import Scope

MAX_READ_BYTES = 32 * 2**20
MAX_ENTRIES = 100_000
#: The limit that stops a loop of symlinks.
_MAX_DEPTH = 100
#: These hold what `get_cpu_usage`, `get_memory_usage` and `get_system_info` report.
_KERNEL_FIGURES = [Path("/proc", name) for name in ("cpuinfo", "meminfo", "loadavg", "uptime")]


def _beside_scope(scope: Scope) -> list[Path]:
    return [*map(scope.absolute, scope.settings.section(SystemSettings).log_roots), *_KERNEL_FIGURES]


@contextlib.contextmanager
def _named_errors(path: str) -> Iterator[None]:
    """Report an error as "Type: message", from which the sandbox raises the same exception."""
    try:
        yield
    except OSError as error:
        named = isinstance(
            error, FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError
        )
        text = f"[Errno {error.errno}] {error.strerror}: {path!r}" if error.errno else str(error)
        raise BadArguments(f"{type(error).__name__ if named else 'OSError'}: {text}") from None
    except (UnicodeDecodeError, LookupError) as error:
        raise BadArguments(f"{type(error).__name__}: {error}") from None


def os_read(
    context: Context, path: str, encoding: str = "utf-8", errors: str = "strict", gzip: bool = False
) -> dict[str, Any]:
    """Read a whole file. The checksum of its bytes shows whether a secret was then masked in the text."""
    real = context.scope.resolve(path, also=_beside_scope(context.scope))
    with _named_errors(path):
        if real.exists() and not real.is_file() and not real.is_dir():
            raise OSError(f"{path} is a device, a pipe or a socket, not a file")
        with real.open("rb") as stream:
            if gzip:
                from gzip import GzipFile

                data = GzipFile(fileobj=stream).read(MAX_READ_BYTES + 1)
            else:
                data = stream.read(MAX_READ_BYTES + 1)
        if len(data) > MAX_READ_BYTES:
            raise BadArguments(
                f"{path} is over open()'s limit of {MAX_READ_BYTES >> 20} MiB. Use search_log."
            )
        return {"text": data.decode(encoding, errors), "crc32": zlib.crc32(data)}


def _fields(status: os.stat_result) -> list[float]:
    return [*status[:7], status.st_atime, status.st_mtime, status.st_ctime]


def os_stat(context: Context, path: str, strict: bool = False) -> dict[str, Any]:
    """Describe a path. A missing one is an error only if `strict`."""
    scope = context.scope
    real = scope.resolve(path, also=_beside_scope(scope))
    with _named_errors(scope.shown(path)):
        fields = _fields(real.stat()) if strict or os.path.exists(real) else None
    return {"real": str(real), "link": os.path.islink(scope.workspace.cwd / path), "stat": fields}


def os_scan(
    context: Context, path: str, depth: int | None = None, strict: bool = False, follow_links: bool = False
) -> list[list[Any]]:
    """List a folder and what lies under it, as `[relative path, is a link, stat]`.

    Like every tool, it leaves out secret files, denied paths, and links to what may not be read.
    """
    scope, also = context.scope, _beside_scope(context.scope)
    root = scope.resolve(path, also=also)
    with _named_errors(scope.shown(path)):
        found = [["", False, _fields(root.stat())]]
        if strict:
            os.scandir(root).close()
    pending = [(str(root), "", 1)]
    while pending:
        folder, prefix, level = pending.pop()
        for entry in _entries(folder):
            link = entry.is_symlink()
            real = os.path.realpath(entry.path) if link else entry.path
            if scope.concealment(entry.path) or (link and scope.refusal(real, also=also)):
                continue
            try:
                status = entry.stat()
            except OSError:
                found.append([prefix + entry.name, link, None])
                continue
            found.append([prefix + entry.name, link, _fields(status)])
            if stat.S_ISDIR(status.st_mode) and level < (depth or _MAX_DEPTH) and (follow_links or not link):
                pending.append((real, f"{prefix}{entry.name}/", level + 1))
        if len(found) > MAX_ENTRIES:
            raise BadArguments(f"{path} holds over the limit of {MAX_ENTRIES:,} entries. Name a subfolder.")
    return found


def _entries(folder: str) -> list[os.DirEntry[str]]:
    """List a folder by name. One that cannot be read is empty, as it is to `os.walk`."""
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []


def tools() -> list[Tool]:
    """Return the tools. They may read what `search_log` may: the scope and the log roots."""
    files = (os_read, os_stat, os_scan)
    return [
        *(Tool(tool, tool.__name__, "read", place="workspace", permitted_as="search_log") for tool in files),
        Tool(os_facts, "os_facts", "read", place="host", permitted_as="get_system_info"),
    ]


def os_facts() -> dict[str, Any]:
    """Return what `os`, `platform`, `socket`, `getpass` and `psutil` tell of this machine."""
    import platform

    import psutil

    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container may run under an id that has no name.
        user = str(os.getuid())
    return {
        "uname": list(os.uname()),
        "platform": platform.platform(),
        "cpu_count": os.cpu_count(),
        "physical_cores": psutil.cpu_count(logical=False),
        "load": os.getloadavg(),
        "boot_time": psutil.boot_time(),
        "user": user,
        "home": os.path.expanduser("~"),
    }
