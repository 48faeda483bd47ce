"""Finds where a lookup's data comes from, and describes it to a small model in few words."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePath

from synapse.agent import tool_selection
from synapse.core import Context
from synapse.core.registry import CORE, may_call
from synapse.core.threads import in_thread
from synapse.errors import ToolError
from synapse.functions.tokenizer import GRAMMAR_WORDS, is_path, tokenize

_FILES, _NOTHING = "files", "none"
_TOOLS = 4
_MOST_PATHS = 2
_LINES_READ, _FIRST_LINES, _MATCHING_LINES, _LINE_CHARS = 300, 3, 2, 120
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
class Source:
    """What the model is told of the data, the function's arguments, and any line that its body starts with."""

    description: str
    arguments: dict[str, str] = field(default_factory=dict)
    first_line: str = ""
    #: The data comes from a tool, whose result has fixed keys.
    is_tool: bool = False
    #: The data holds a word of the request, so a function that finds nothing has probably misread it.
    has_match: bool = False


async def named_files(context: Context) -> Source | None:
    """Describe the files and folders that the request names, if they exist and may be read."""
    if not _may_read_files(context):
        return None
    request = context.run.request
    words = [request[t.start : t.end] for t in tokenize(request) if t.word not in GRAMMAR_WORDS]
    found = await context.step("paths", lambda: in_thread(_existing, context, [*dict.fromkeys(words)]))
    # A plain word such as "tests" may name a folder by chance, so it counts only if nothing else is a path.
    found = [each for each in found if is_path(each[0])] or found[-1:]
    described = [await _describe(context, path, is_folder) for path, is_folder in found[:_MOST_PATHS]]
    if len(described) < 2:
        return described[0] if described else None
    arguments = {name: path for name, (path, _) in zip(("first", "second"), found, strict=False)}
    return Source("\n".join(each.description for each in described), arguments)


def _existing(context: Context, words: list[str]) -> list[tuple[str, bool]]:
    found = []
    for word in words:
        try:
            path = context.scope.resolve(word)
        except ToolError:
            continue
        if os.path.exists(path):
            found.append((word, os.path.isdir(path)))
    return found


def _may_read_files(context: Context) -> bool:
    tools = context.gate.registry.tools
    return all(name in tools and may_call(context.run, tools[name]) for name in ("read_file", "list_files"))


async def _describe(context: Context, path: str, is_folder: bool) -> Source:
    if is_folder:
        listed = await context.call("list_files", {"path": path})
        names = [PurePath(name).name + "/" * name.endswith("/") for name in listed.value] if listed.ok else []
        folders = [name for name in names if name.endswith("/")][:2]
        shown = [*[name for name in names if not name.endswith("/")][: _ENTRIES - len(folders)], *folders]
        return Source(f"Folder {path} holds: {', '.join(shown)}", {"folder": path})
    read = await context.call("read_file", {"path": path, "start_line": 1, "end_line": _LINES_READ})
    lines = [line for line in read.value.splitlines() if line.strip()] if read.ok else []
    if not lines:
        return Source(f"File {path} is empty or not text.", {"path": path})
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
    return Source(f"File {path} {sample}", {"path": path}, first_line, has_match=bool(matching))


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
        found[_FILES] = "The files in the working directory."
    return {**found, _NOTHING: "General knowledge, or none of these."} if found else {}


async def chosen(context: Context, choice: str | None) -> Source | None:
    """Describe one of `options`."""
    if choice is None or choice == _NOTHING:
        return None
    if choice == _FILES:
        return Source((await _describe(context, ".", is_folder=True)).description)
    tool = context.gate.registry.tools[choice]
    first_line = f"result = {tool.name}({'' if tool.signature.names else ')'}"
    return Source(f"You can call {tool_selection.describe(tool)}", first_line=first_line, is_tool=True)
