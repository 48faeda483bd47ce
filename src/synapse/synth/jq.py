"""jq over memory, and over a reply that is still streaming."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic_core import from_json

from synapse.synth import events
from synapse.synth.definition import Output
from synapse.synth.errors import OutputError
from synapse.synth.events import Emit
from synapse.synth.memory import as_json

MAX_RESULTS = 1_000_000
#: The result of an operation that leaves memory alone.
NOTHING: Any = object()

# Hides the environment, and makes `import` and `include`, which read files, syntax errors.
_PRELUDE = "def env: {}; {} as $ENV | "
# A partial reply is parsed again only when it has grown by this share, which keeps the total cost linear.
_GROWTH = 1 / 8
_JSON_START = re.compile(r"[\[{]")


@functools.lru_cache(maxsize=2048)
def program(text: str) -> Any:
    """The compiled program, or `OutputError`."""
    import jq

    try:
        return jq.compile(_PRELUDE + text)
    except ValueError as error:
        cause = str(error).removeprefix("jq: error: ").partition(" at <top-level>")[0].partition("\n")[0]
        raise OutputError(f"The jq program is not valid: {cause}") from None


def query(output: Output, memory_json: str) -> Any:
    """A `jq` output's result, or `NOTHING` if it is empty."""
    first_only = output.schema is not None and output.schema.get("type") in ("string", "object")
    try:
        found = program(output.argument).input_text(memory_json)
        results = list(itertools.islice(found, 1 if first_only else MAX_RESULTS + 1))
    except ValueError as error:
        if str(error).startswith("Cannot iterate over null"):  # As `.absent` is empty, so is `.absent[]`.
            return NOTHING
        raise OutputError(f"jq failed: {str(error)[:300]}") from None
    if len(results) > MAX_RESULTS:
        raise OutputError(f"jq gave more than {MAX_RESULTS:,} results.")
    if all(result is None for result in results):
        return NOTHING
    if first_only:
        return NOTHING if results[0] in ("", [], {}) else results[0]
    return results


class Preview:
    """Runs the `jq` outputs that follow a prompt on its reply so far, and emits each result that is new."""

    def __init__(
        self, prompt: Output, outputs: Sequence[Output], memory: Mapping[str, Any], emit: Emit
    ) -> None:
        key = prompt.key
        self._is_list = prompt.schema is not None and prompt.schema.get("type") == "array"
        self._outputs = outputs
        self._emit = emit
        others = as_json({name: value for name, value in memory.items() if name != key})
        self._opening = f"{others[:-1]}{', ' if others != '{}' else ''}{json.dumps(key)}: "
        self._pieces: list[str] = []
        self._size = self._due = 0
        self._shown: dict[int, Any] = {}

    def add(self, text: str) -> None:
        """Takes the next piece of the reply."""
        self._pieces.append(text)
        self._size += len(text)
        if self._size <= self._due:
            return
        self._due = self._size + int(self._size * _GROWTH)
        reply = "".join(self._pieces)
        if not (start := _JSON_START.search(reply)):
            return
        try:
            partial = from_json(reply[start.start() :], allow_partial="trailing-strings")
        except ValueError:
            return
        if self._is_list and isinstance(partial, dict):  # From a model that must give an object.
            partial = next(iter(partial.values()), [])
        memory_json = f"{self._opening}{as_json(partial)}}}"
        for index, output in enumerate(self._outputs):
            with contextlib.suppress(OutputError):  # What the program needs may not have arrived.
                result = query(output, memory_json)
                if result is not NOTHING and result != self._shown.get(index):
                    self._shown[index] = result
                    self._emit(events.JqResult(output.key, result))
