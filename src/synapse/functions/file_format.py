"""A function as a plain `.py` file: its examples and hints in comments, then its code."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from synapse.errors import FunctionError
from synapse.functions.hints import clean_hints, split_list
from synapse.functions.parser import ParsedFunction, parse
from synapse.functions.types import Example, Hints, Parameter

_EXAMPLE = re.compile(r"^#+[^\S\n]*example[^\S\n]*:(.*)\n?", re.MULTILINE | re.IGNORECASE)
_HINT = re.compile(
    r"^#+[^\S\n]*(phrasing|terms?|harmless|unlike|values?)s?[^\S\n]*:(.*)\n?", re.MULTILINE | re.IGNORECASE
)
#: Hints stand above the first `def`, so that a comment in the code is never taken for one.
_BODY = re.compile(r"^(?=def |class )|\Z", re.MULTILINE)
_WORDS_IN_A_LINE = 12
_ARGUMENTS = re.compile(r"(?:->|=>|→)\s*(?=\{)")
_QUOTES = "Use straight double quotes."


def read_function(text: str) -> tuple[ParsedFunction, list[Example]]:
    """The definition and examples in a file's text. An example is `# example: REQUEST -> {"name": value}`."""
    examples = [_example(line) for match in _EXAMPLE.finditer(text) if (line := match[1].strip())]
    try:
        return parse(_without_comments(text, "")), examples
    except FunctionError:
        parse(numbered(text))
        raise


def read_hints(text: str, parameters: Sequence[Parameter]) -> Hints:
    """Return the hints in a file's text. Each `# terms:` line is one group."""
    given: dict[str, list[Any]] = {}
    for kind, line in _HINT.findall(_BODY.split(text, 1)[0]):
        if (kind := kind.lower().removesuffix("s")) == "harmles":
            given.setdefault("harmless", []).extend(split_list(line))
        elif line.strip():
            entry = split_list(line) if kind == "term" else line
            given.setdefault(kind if kind == "unlike" else f"{kind}s", []).append(entry)
    return clean_hints(given, parameters)


def _without_comments(text: str, replacement: str) -> str:
    head, body = _BODY.split(_EXAMPLE.sub(replacement, text), 1)
    return _HINT.sub(replacement, head) + body


def numbered(text: str) -> str:
    """The code of a file with each line where the file has it, so that a fault can be found there."""
    return re.sub(r"\A\n", "#\n", _without_comments(text, "#\n"))


def _example(line: str) -> Example:
    """A request may hold an arrow of its own, so the arguments begin at the first that JSON follows."""
    fault = None
    for arrow in _ARGUMENTS.finditer(line):
        if not (request := line[: arrow.start()].strip()):
            fault = f"The example {line[:80]!r} has no request before its arguments."
            continue
        try:
            return Example(request, json.loads(line[arrow.end() :]))
        except (ValueError, RecursionError) as error:
            fault = f"The arguments of the example {request[:80]!r} are not JSON: {error}. {_QUOTES}"
    if fault:
        raise FunctionError(fault)
    return Example(line)


def write_function(code: str, examples: Iterable[Example], hints: Hints | None = None) -> str:
    """The text that `read_function` reads. Examples are sorted, so that an export makes a small diff."""
    lines = set()
    for example in examples:
        request = " ".join(example.request.split())
        spelled = example.arguments or _ARGUMENTS.search(request)
        given = f" -> {json.dumps(example.arguments, ensure_ascii=False)}" if spelled else ""
        lines.add(f"# example: {request}{given}\n")
    return "".join(sorted(lines)) + (_hint_lines(hints) if hints else "") + code


def _hint_lines(hints: Hints) -> str:
    starts = range(0, len(hints.harmless), _WORDS_IN_A_LINE)
    lines = {
        "phrasing": hints.phrasings,
        "terms": [", ".join(group) for group in hints.terms],
        "harmless": [", ".join(hints.harmless[at : at + _WORDS_IN_A_LINE]) for at in starts],
        "unlike": hints.unlike,
        "values": hints.values,
    }
    return "".join(f"# {kind}: {line}\n" for kind, each in lines.items() for line in each)
