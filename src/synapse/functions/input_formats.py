"""Recognises the format of the files that a function read, and an answer that found nothing in them.

A counter gives 0 both on a healthy log and on a log that it cannot parse. Only the format tells them apart.
"""

from __future__ import annotations

import ast
import json
import os
import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from synapse.core import ToolResult
from synapse.errors import BadArguments
from synapse.policy.scope import Scope

#: A function that reads more files than this is taken to read files of any format.
_MAX_FILES = 5
_SAMPLE_BYTES = 16_384
_SAMPLE_LINES = 20
_LINE_FORMATS = {
    "an access log": re.compile(r'\S+ \S+ \S+ \[[^]]+\] "[^"]*" \d{3} '),
    "an access log with extra leading fields": re.compile(r'.{0,200}?\[[^]]+\] "[^"]*" \d{3} '),
    "syslog lines": re.compile(r"[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d "),
    "key=value lines": re.compile(r'([\w.]+=("[^"]*"|[^\s"]*) +){2}'),
    "lines that start with an ISO time": re.compile(r"\[?\d{4}-\d\d-\d\d[T ]\d\d:"),
    "lines that start with a date": re.compile(r"\[?\d{2,4}/\w{2,3}/\d{2,4}"),
}
_WORD = re.compile(r"\d+(?:[.,]\d+)*(?![^\W_])|[^\W_]+")


def files_read(calls: Sequence[ToolResult]) -> list[tuple[str, bool]]:
    """Return the paths that the calls may have read, each with whether the gate is known to have allowed it."""
    paths: dict[str, bool] = {}
    for call in (call for call in calls if call.ok):
        if call.tool in ("tail_log", "search_log") and isinstance(call.value, dict):
            paths[str(call.value.get("path"))] = True
        elif call.tool == "summarize_log" and call.arguments.get("pattern"):
            paths[str(call.value["path"])] = True
        elif call.tool in ("os_read", "read_file", "search"):
            paths[str(call.arguments.get("path", "."))] = call.tool == "os_read"
        elif call.tool == "bash":
            for word in str(call.arguments.get("command")).split()[1:]:
                paths.setdefault(word.strip("'\""), False)
    return list(paths.items())


def formats_of(scope: Scope, paths: Sequence[tuple[str, bool]]) -> list[str]:
    """Return the formats of those paths that are files with text in them. It blocks."""
    files = []
    for path, allowed in paths:
        try:
            real = scope.absolute(path)
        except BadArguments:
            continue
        if os.path.isfile(real) and not (scope.concealment(str(real)) if allowed else scope.refusal(real)):
            files.append(str(real))
    return sorted(set(filter(None, map(_format, files)))) if len(files) <= _MAX_FILES else []


def _format(file: str) -> str | None:
    try:
        with open(file, "rb") as stream:
            header = stream.readline(_SAMPLE_BYTES).decode("utf-8-sig", "replace").strip()
            start = stream.seek(max(os.path.getsize(file) - _SAMPLE_BYTES, 0))
            sample = stream.read(_SAMPLE_BYTES)
    except OSError:
        return None
    if file.endswith((".csv", ".tsv")) and header:
        return f"a table with other columns #{zlib.crc32(header.encode()):x}"
    if b"\0" in sample:
        return "binary data"
    lines = sample.decode("utf-8-sig", "replace").splitlines()[1 if start else 0 :]
    lines = [line for line in lines if line.strip()][-_SAMPLE_LINES:]
    formats = Counter(map(_line_format, lines))
    # A log's stack traces are plain text, and may outnumber its entries.
    known = [
        name for name, count in formats.most_common() if name != "plain text" and count * 4 >= len(lines)
    ]
    if known[:1] == ["JSON lines"]:
        keys = set.intersection(*(keys for keys in map(_json_keys, lines) if keys))
        return f"JSON lines #{zlib.crc32(repr(sorted(keys)).encode()):x}"
    return known[0] if known else "plain text" if lines else None


def _line_format(line: str) -> str:
    if _json_keys(line):
        return "JSON lines"
    return next((name for name, pattern in _LINE_FORMATS.items() if pattern.match(line)), "plain text")


def _json_keys(line: str) -> set[str]:
    try:
        return set(json.loads(line)) if line.startswith("{") else set()
    except (ValueError, RecursionError):
        return set()


def describe(format_: str) -> str:
    """Return a format's name without the checksum of its fields."""
    return format_.partition(" #")[0]


def found_nothing(value: Any, answer: str, code: str, arguments: Mapping[str, Any]) -> bool:
    """Return whether the answer is a count of zero, or has only words from the code and the arguments."""
    if not value:
        return True
    nodes = ast.walk(ast.parse(code))
    literals = [
        node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    given = set(_WORD.findall(" ".join([*literals, *map(str, arguments.values())]).casefold()))
    words = _WORD.findall(answer.casefold())
    computed = [word for word in words if word not in given]
    has_zero = any(re.fullmatch(r"0([.,]0+)?", word) for word in words)
    if not computed:  # The count may by chance also appear in a pattern in the code.
        return has_zero or not _has_own_figure(answer, literals, arguments)
    return has_zero and all(word[0].isdigit() for word in computed)


def _has_own_figure(answer: str, literals: Sequence[str], arguments: Mapping[str, Any]) -> bool:
    for text in sorted([*literals, *map(str, arguments.values())], key=len, reverse=True):
        if text and not text.isdigit():
            answer = answer.replace(text, " ")
    return any(word.isdigit() for word in _WORD.findall(answer))
