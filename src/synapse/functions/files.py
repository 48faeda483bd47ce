"""A function as a plain `.py` file: its examples in comments, then its code."""

from __future__ import annotations

import json
import re

from synapse.errors import FunctionError
from synapse.functions.definition import Definition, parse
from synapse.functions.records import Example

_EXAMPLE = re.compile(r"^# example:[ \t]*(.+?)(?:[ \t]+->[ \t]+(\{.*))?[ \t]*(?:\n|\Z)", re.MULTILINE | re.I)


def read_function(text: str) -> tuple[Definition, list[Example]]:
    """The definition and examples in a file's text. An example is `# example: REQUEST -> {"name": value}`."""
    examples = []
    for match in _EXAMPLE.finditer(text):
        try:
            examples.append(Example(match[1], json.loads(match[2] or "{}")))
        except json.JSONDecodeError as error:
            raise FunctionError(
                f"The arguments of the example {match[1]!r} are not JSON: {error.msg}."
            ) from None
    return parse(_EXAMPLE.sub("", text)), examples
