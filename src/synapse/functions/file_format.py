"""A function as a plain `.py` file: its examples in comments, then its code."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

from synapse.errors import FunctionError
from synapse.functions.parser import ParsedFunction, parse
from synapse.functions.types import Example

_EXAMPLE = re.compile(r"^#+[^\S\n]*example[^\S\n]*:(.*)\n?", re.MULTILINE | re.IGNORECASE)
_ARGUMENTS = re.compile(r"(?:->|=>|→)\s*(?=\{)")
_QUOTES = "Use straight double quotes."


def read_function(text: str) -> tuple[ParsedFunction, list[Example]]:
    """The definition and examples in a file's text. An example is `# example: REQUEST -> {"name": value}`."""
    examples = [_example(line) for match in _EXAMPLE.finditer(text) if (line := match[1].strip())]
    try:
        return parse(_EXAMPLE.sub("", text)), examples
    except FunctionError:
        parse(numbered(text))
        raise


def numbered(text: str) -> str:
    """The code of a file with each line where the file has it, so that a fault can be found there."""
    return re.sub(r"\A\n", "#\n", _EXAMPLE.sub("#\n", text))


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


def write_function(code: str, examples: Iterable[Example]) -> str:
    """The text that `read_function` reads. Examples are sorted, so that an export makes a small diff."""
    lines = set()
    for example in examples:
        request = " ".join(example.request.split())
        spelled = example.arguments or _ARGUMENTS.search(request)
        given = f" -> {json.dumps(example.arguments, ensure_ascii=False)}" if spelled else ""
        lines.add(f"# example: {request}{given}\n")
    return "".join(sorted(lines)) + code
