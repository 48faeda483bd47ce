"""Answers Monty's questions about files by calling the tools `os_stat`, `os_scan` and `os_read`."""

from __future__ import annotations

import stat
import zlib
from collections.abc import Awaitable, Callable
from pathlib import PurePosixPath
from typing import Any

import pydantic_monty as monty

from synapse.errors import FunctionError
from synapse.functions import unsupported

#: These have a call limit of their own, because a function may read many small files.
FILE_TOOLS = ("os_read", "os_scan", "os_stat")

#: Answers a call that the code makes, with `return_value`, or with `exc_type` and `message` for it to catch.
Host = Callable[[str, tuple[Any, ...], dict[str, Any]], Awaitable[Any]]

_TESTS: dict[str, Callable[[int], bool]] = {
    "Path.exists": bool,
    "Path.is_file": stat.S_ISREG,
    "Path.is_dir": stat.S_ISDIR,
}
_ERRORS = ("FileNotFoundError", "IsADirectoryError", "NotADirectoryError", "PermissionError", "OSError")


class _Raised(Exception):
    """Carries the host's reply, an exception for the sandboxed code."""


class FileAccess:
    """File calls of one execution. What a listing showed is remembered, so that `getsize` needs no call."""

    def __init__(self, host: Host) -> None:
        self._host = host
        #: Whether each listed path is a link, and the fields of its `stat`.
        self._listed: dict[str, tuple[bool, list[Any] | None]] = {}

    def forget(self) -> None:
        """Drop what was listed, after something that may have changed files."""
        self._listed.clear()

    async def answer(self, name: str, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        try:
            return {"return_value": await self._answer(name, positional, keywords)}
        except _Raised as raised:
            reply = raised.args[0]
            kind, _, message = reply["message"].partition(": ")
            known = kind in (*_ERRORS, "UnicodeDecodeError", "LookupError")
            return {"exc_type": kind, "message": message} if known else reply

    async def _call(self, tool: str, **arguments: Any) -> Any:
        reply = await self._host(tool, (), arguments)
        if "return_value" not in reply:
            raise _Raised(reply)
        return reply["return_value"]

    async def _answer(self, name: str, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if name == "os_read":
            defaults = {"encoding": "utf-8", "errors": "strict", "gzip": False}
            return await self._call(name, **{k: v for k, v in keywords.items() if v != defaults.get(k)})
        if name in ("os.getenv", "os.environ"):
            raise FunctionError(f"{unsupported.ENVIRONMENT}.")
        if name == "os.urandom":
            raise FunctionError(unsupported.refusal(name))
        path = str(positional[0])
        if name == "_read_bytes":
            return await self._read_bytes(path, positional[1])
        if name == "Path.iterdir":
            return [
                PurePosixPath(path, entry.path) for entry in await self._scan(path, 1, True) if entry.path
            ]
        if name == "Path.scan":
            return await self._scan(path, keywords["max_depth"], False, keywords["follow_symlinks"])
        if name == "Path.resolve":
            return PurePosixPath((await self._call("os_stat", path=path))["real"])
        if name == "Path.absolute":
            return PurePosixPath(path)
        if name not in (*_TESTS, "Path.is_symlink", "Path.stat"):
            raise FunctionError(f"The standard library only reads here. {unsupported.WRITING}.")
        link, fields = self._listed.get(path, (False, None))
        if fields is None:
            found = await self._call("os_stat", path=path, **{"strict": True} if name == "Path.stat" else {})
            link, fields = found["link"], found["stat"]
        if name in _TESTS:
            return _TESTS[name](fields[0] if fields else 0)
        return link if name == "Path.is_symlink" else monty.StatResult(*fields or ())

    async def _read_bytes(self, path: str, gzip: bool) -> bytes:
        read = await self._call("os_read", path=path, encoding="latin-1", **{"gzip": True} if gzip else {})
        data: bytes = read["text"].encode("latin-1", "replace")
        if zlib.crc32(data) != read["crc32"]:
            raise FunctionError(f"{path} holds a secret, so its exact bytes cannot be read. Open it as text.")
        return data

    async def _scan(
        self, path: str, depth: int | None, strict: bool, follow: bool = False
    ) -> list[monty.ScanEntry]:
        options = {"depth": depth, "strict": strict, "follow_links": follow}
        entries = []
        for name, link, fields in await self._call(
            "os_scan", path=path, **{k: v for k, v in options.items() if v}
        ):
            self._listed[f"{path.rstrip('/')}/{name}" if name else path] = (link, fields)
            mode = fields[0] if fields else 0
            entries.append(monty.ScanEntry(name, stat.S_ISDIR(mode), stat.S_ISREG(mode), link))
        return entries
