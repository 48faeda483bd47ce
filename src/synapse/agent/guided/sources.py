"""Finds where a lookup's data comes from, and describes it to a small model in few words."""

from __future__ import annotations

import stat
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from synapse.agent import tool_selection
from synapse.core import Context, Tool
from synapse.core.registry import CORE, may_call
from synapse.functions.tokenizer import GRAMMAR_WORDS, is_path, tokenize

FILES = "files"
NOTHING = "none"
_TOOLS = 4
_MOST_PATHS = 2
_CHARS_READ = 100_000
_FIRST_LINES = 3
_MATCHING_LINES = 2
_LINE_CHARS = 120
_RESULT_CHARS = 400
#: What a tool with a `limit` is asked for. A function that counts a result which this cuts short declines.
_LIMIT = 200
#: A result with one list and at most this many keys is only a wrapper round that list.
_WRAPPER_KEYS = 5
_FIELDS = 12
_ENTRIES = 5
#: The first line of the body, by the file's suffix. Small models often misread these formats by hand.
_READERS = {
    ".json": "data = json.load(open(path))",
    ".jsonl": "records = [json.loads(line) for line in open(path) if line.strip()]",
    ".toml": "data = tomllib.loads(Path(path).read_text())",
    ".ini": "config = configparser.ConfigParser()\n    config.read(path)",
}


@dataclass(frozen=True)
class GuidedInput:
    """What the model is told of the data, the function's arguments, and any line that its body starts with."""

    description: str
    arguments: dict[str, str] = field(default_factory=dict)
    first_line: str = ""
    #: The data comes from a tool, whose result has fixed keys.
    is_tool: bool = False
    #: The data holds a word of the request, so a function that finds nothing has probably misread it.
    has_match: bool = False
    #: The first line of a file that holds such a word.
    matching_line: str = ""


def values_in(request: str) -> list[str]:
    """List the request's words that could be a value, as they are written."""
    tokens = [token for token in tokenize(request) if token.quoted or token.word not in GRAMMAR_WORDS]
    return list(dict.fromkeys(request[token.start : token.end] for token in tokens))


async def named_files(context: Context) -> GuidedInput | None:
    """Describe the files and folders that the request names, if they exist and may be read."""
    if not _may_read_files(context):
        return None
    words, found = values_in(context.run.request), []
    for path in [*filter(is_path, words)][: 2 * _MOST_PATHS]:
        described = await context.call("os_stat", {"path": path})
        if described.ok and (status := described.value["stat"]):
            found.append((path, stat.S_ISDIR(status[0])))
    if not found:  # A plain word such as "tests" may name a folder by chance, so it comes second.
        entries = await _entries(context, ".")
        found = [(word, entries[word]) for word in words if word in entries][-1:]
    sources = [await _describe(context, path, is_folder) for path, is_folder in found[:_MOST_PATHS]]
    if len(sources) < 2:
        return sources[0] if sources else None
    arguments = {name: path for name, (path, _) in zip(("first", "second"), found, strict=False)}
    return GuidedInput("\n".join(each.description for each in sources), arguments)


def _may_read_files(context: Context) -> bool:
    tool = context.gate.registry.tools.get("os_read")
    return tool is not None and may_call(context.run, tool)


async def _entries(context: Context, folder: str) -> dict[str, bool]:
    """Return the names in a folder, each with whether it is a folder itself."""
    listed = await context.call("os_scan", {"path": folder, "depth": 1})
    rows = listed.value if listed.ok else []
    return {name: stat.S_ISDIR(status[0]) for name, _, status in rows if name and status}


async def _describe(context: Context, path: str, is_folder: bool) -> GuidedInput:
    if is_folder:
        entries = {name: inner for name, inner in (await _entries(context, path)).items() if name[0] != "."}
        folders = [f"{name}/" for name, inner in entries.items() if inner][:2]
        files = [name for name, inner in entries.items() if not inner][: _ENTRIES - len(folders)]
        return GuidedInput(f"Folder {path} holds: {', '.join([*files, *folders])}", {"folder": path})
    read = await context.call("os_read", {"path": path, "encoding": "utf-8-sig"})
    lines = (
        [line for line in read.value["text"][:_CHARS_READ].splitlines() if line.strip()] if read.ok else []
    )
    if not lines:
        return GuidedInput(f"File {path} is empty or not text.", {"path": path})
    words = {token.word.lower() for token in tokenize(context.run.request)} - GRAMMAR_WORDS
    matching = [line for line in lines if any(len(word) > 2 and word in line.lower() for word in words)]
    first_line = _reader(path, lines[0])
    if PurePath(path).suffix == ".log" and not lines[0].startswith("{"):
        # Small models miscount a log's fields.
        line = (matching or lines)[0][: 2 * _LINE_CHARS]
        fields = " ".join(f"[{n}]={field}" for n, field in enumerate(line.split()[:_FIELDS]))
        sample = f"has lines like:\n{line}\nwhich split() into {fields}"
    else:
        later = [line for line in matching if line not in lines[:_FIRST_LINES]][:_MATCHING_LINES]
        shown = [*lines[:_FIRST_LINES], *(["..."] if later else []), *later]
        sample = "starts:\n" + "\n".join(line[:_LINE_CHARS] for line in shown)
    shown_match = matching[0][:_LINE_CHARS] if matching and not first_line else ""
    return GuidedInput(
        f"File {path} {sample}",
        {"path": path},
        first_line,
        has_match=bool(matching),
        matching_line=shown_match,
    )


def _reader(path: str, header: str) -> str:
    suffix = PurePath(path).suffix.lower()
    if suffix not in (".csv", ".tsv"):
        return _READERS.get(suffix, "")
    delimiter = max(",;\t", key=header.count)
    option = "" if delimiter == "," else f", delimiter={delimiter!r}"
    return f"rows = list(csv.DictReader(open(path){option}))"


async def options(context: Context, suggested: Collection[str]) -> dict[str, str]:
    """List the sources that might fit a request which names no file, each with a few words about it."""
    tools = [
        tool
        for tool in await tool_selection.available(context)
        if tool.effect == "read" and tool.replayable and tool.cartridge != CORE and tool.place != "workspace"
    ]
    fitting = tool_selection.ranked(tools, context.run.request, share=0.2)
    best = dict.fromkeys([*fitting[:2], *(tool for tool in tools if tool.name in suggested), *fitting])
    found = {
        tool.name: tool.description.partition("\n")[0].partition(". ")[0][:90] for tool in [*best][:_TOOLS]
    }
    if _may_read_files(context):
        found[FILES] = "The files in the working directory."
    return {**found, NOTHING: "General knowledge, or none of these."} if found else {}


async def working_directory(context: Context) -> GuidedInput:
    """Describe the working directory."""
    return GuidedInput((await _describe(context, ".", is_folder=True)).description)


async def tool_result(context: Context, tool: Tool, arguments: dict[str, Any]) -> GuidedInput | None:
    """Call a tool and describe its result. The body starts with that call, which small models get wrong."""
    if "limit" in tool.signature.names:
        arguments = {**arguments, "limit": _LIMIT}
    result = await context.call(tool.name, arguments)
    if not result.ok:
        return None
    name, value = "data", result.value
    given = ", ".join(f"{key}={result.arguments[key]!r}" for key in arguments)
    call = f"{tool.name}({given})"
    lists = [key for key, part in value.items() if _is_rows(key, part)] if isinstance(value, dict) else []
    if len(lists) == 1 and len(value) <= _WRAPPER_KEYS:
        name, value, call = lists[0], value[lists[0]], f"{call}[{lists[0]!r}]"
    if not isinstance(value, list):
        return GuidedInput(
            f"{name} is {value!r:.{_RESULT_CHARS}}", first_line=f"{name} = {call}", is_tool=True
        )
    words = [word.lower() for word in values_in(context.run.request)]
    matching = [
        row
        for row in value
        if isinstance(row, dict) and any(str(cell).lower() in words for cell in row.values())
    ]
    sample = f"{name} is a list like [{(matching or value or [''])[0]!r:.{_RESULT_CHARS}}, ...]"
    return GuidedInput(sample, first_line=f"{name} = {call}", is_tool=True, has_match=bool(matching))


def _is_rows(key: str, part: Any) -> bool:
    return isinstance(part, list) and key != "notes" and key.isidentifier()
