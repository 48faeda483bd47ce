"""A function as a plain `.py` file: its examples and hints in comments, then its code."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from textwrap import TextWrapper
from typing import Any

from synapse.errors import FunctionError
from synapse.functions.hints import clean_hints, split_list
from synapse.functions.parser import ParsedFunction, parse
from synapse.functions.types import Example, Hints, Parameter

_EXAMPLE = re.compile(r"^#+[^\S\n]*example[^\S\n]*:(.*)\n?", re.MULTILINE | re.IGNORECASE)
#: A hint goes on over the comment lines after it that are indented by three spaces or more.
_HINT = re.compile(
    r"^#+[^\S\n]*(phrasing|term|harmless|unlike|value)s?[^\S\n]*:(.*(?:\n#[^\S\n]{3,}\S.*)*)\n?",
    re.MULTILINE | re.IGNORECASE,
)
#: Hints stand above the first `def`, so that a comment in the code is never taken for one.
_BODY = re.compile(r"^(?=def |class )|\Z", re.MULTILINE)
_LINE_WIDTH = 110
_KINDS = {"phrasing": "phrasings", "term": "terms", "value": "values"}
_ARGUMENTS = re.compile(r"(?:->|=>|→)\s*(?=\{)")
_QUOTES = "Use straight double quotes."


def read_function(text: str) -> tuple[ParsedFunction, list[Example]]:
    """Parse a file into its definition and examples. An example is `# example: REQUEST -> {"name": value}`."""
    examples = [_example(line) for match in _EXAMPLE.finditer(text) if (line := match[1].strip())]
    try:
        return parse(_without_comments(text, "")), examples
    except FunctionError:
        parse(numbered(text))
        raise


def read_hints(text: str, parameters: Sequence[Parameter]) -> Hints:
    """Return the hints in a file's text. Each `# terms:` line is one group."""
    given: dict[str, list[Any]] = {}
    for label, lines in _HINT.findall(_BODY.split(text, 1)[0]):
        kind, line = _KINDS.get(label.lower(), label.lower()), lines.replace("\n#", " ")
        if kind == "harmless":
            given.setdefault(kind, []).extend(split_list(line))
        elif line.strip():
            given.setdefault(kind, []).append(split_list(line) if kind == "terms" else line)
    return clean_hints(given, parameters)


def _without_comments(text: str, replacement: str) -> str:
    head, body = _BODY.split(_EXAMPLE.sub(replacement, text), 1)
    return _HINT.sub(lambda hint: replacement * hint[0].count("\n"), head) + body


def numbered(text: str) -> str:
    """Return a file's code with its line numbers preserved, so that errors point to the right line."""
    return re.sub(r"\A\n", "#\n", _without_comments(text, "#\n"))


def _example(line: str) -> Example:
    """Parse an example. A request may contain `->`, so the arguments begin at the first one that JSON follows."""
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
    """Return the text that `read_function` reads. Examples are sorted, so that an export makes a small diff."""
    lines = set()
    for example in examples:
        request = " ".join(example.request.split())
        spelled = example.arguments or _ARGUMENTS.search(request)
        given = f" -> {json.dumps(example.arguments, ensure_ascii=False)}" if spelled else ""
        lines.add(f"# example: {request}{given}\n")
    return "".join(sorted(lines)) + (_hint_lines(hints) if hints else "") + code


def _hint_lines(hints: Hints) -> str:
    lines = {
        "phrasing": hints.phrasings,
        "terms": [", ".join(group) for group in hints.terms],
        "harmless": [", ".join(hints.harmless)] if hints.harmless else [],
        "unlike": hints.unlike,
        "values": hints.values,
    }
    wrapper = TextWrapper(
        _LINE_WIDTH, subsequent_indent="#   ", break_long_words=False, break_on_hyphens=False
    )
    return "".join(wrapper.fill(f"# {kind}: {line}") + "\n" for kind, each in lines.items() for line in each)
