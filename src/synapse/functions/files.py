"""A function as a plain `.py` file: its examples in comments, then its code."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

from synapse.errors import FunctionError
from synapse.functions.definition import Definition, parse
from synapse.functions.records import Example

_EXAMPLE = re.compile(r"^#[ \t]*example[ \t]*:(.*)\n?", re.MULTILINE | re.IGNORECASE)
_ARGUMENTS = re.compile(r"\s(?:->|→)\s*(?=\{)")


def read_function(text: str) -> tuple[Definition, list[Example]]:
    """The definition and examples in a file's text. An example is `# example: REQUEST -> {"name": value}`."""
    examples = [_example(line) for match in _EXAMPLE.finditer(text) if (line := match[1].strip())]
    try:
        return parse(_EXAMPLE.sub("", text)), examples
    except FunctionError:
        parse(text)  # The same fault, by the file's own line numbers.
        raise


def _example(line: str) -> Example:
    """A request may hold an arrow of its own, so the arguments begin at the first that JSON follows."""
    fault = None
    for arrow in _ARGUMENTS.finditer(line):
        try:
            return Example(line[: arrow.start()].strip(), json.loads(line[arrow.end() :]))
        except (json.JSONDecodeError, RecursionError) as error:
            fault = f"The arguments of the example {line[: arrow.start()][:80]!r} are not JSON: {error}."
    if fault:
        raise FunctionError(f"{fault} Use straight double quotes.")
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
