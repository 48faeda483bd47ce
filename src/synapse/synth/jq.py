"""Run jq programs on memory, and on a reply that is still streaming."""

from __future__ import annotations

import asyncio
import functools
import itertools
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic_core import from_json

from synapse.synth import evaluator, events, values
from synapse.synth.definition import Output
from synapse.synth.errors import LimitExceeded, OutputError
from synapse.synth.events import Emit
from synapse.synth.memory import as_json
from synapse.synth.schemas import declared_types

MAX_RESULTS = 1_000_000
#: The result of an operation that leaves memory alone.
NOTHING: Any = object()

# Hides the environment, and makes `import` and `include`, which read files, syntax errors.
_PRELUDE = "def env: {}; {} as $ENV | "
# A partial reply is parsed again only when it has grown by this share, which keeps the total cost linear.
_GROWTH = 1 / 8
#: `.items[].name` or `.tries + 1` takes time in proportion to its input, so a small one needs no child process.
_PATH = re.compile(r"\s*(?:\.[A-Za-z_]\w*\??|\.?\[-?\d{0,9}\]\??){1,50}\s*(?:[+-]\s*\d{1,9}\s*)?")
_MAX_INLINE_CHARS = 200_000
_PREVIEW_SECONDS = 0.5
_JSON_START = re.compile(r"[\[{]")


@functools.lru_cache(maxsize=2048)
def program(text: str) -> Any:
    """Compile a program, or raise `OutputError`."""
    import jq

    try:
        return jq.compile(_PRELUDE + text)
    except ValueError as error:
        cause = str(error).removeprefix("jq: error: ").partition(" at <top-level>")[0].partition("\n")[0]
        raise OutputError(f"The jq program is not valid: {cause}") from None


def _results(text: str, memory_json: str, most: int) -> list[Any]:
    try:
        return list(itertools.islice(program(text).input_text(memory_json), most))
    except ValueError as error:
        if str(error).startswith("Cannot iterate over null"):  # As `.absent` is empty, so is `.absent[]`.
            return []
        raise OutputError(f"jq failed: {str(error)[:300]}") from None


async def query(output: Output, memory_json: str, seconds: float | None = None) -> Any:
    """Return a `jq` output's result, or `NOTHING` if it is empty."""
    first_only = output.schema is not None and output.schema.get("type") in ("string", "object")
    single = not first_only and bool(declared_types(output.schema or {}) - {"array", "null"})
    arguments = (output.argument, memory_json, 1 if first_only else MAX_RESULTS + 1)
    if len(memory_json) <= _MAX_INLINE_CHARS and _PATH.fullmatch(output.argument):
        results = _results(*arguments)
    else:
        results = await evaluator.evaluate("The jq program", _results, *arguments, seconds=seconds)
    if len(results) > MAX_RESULTS:
        raise OutputError(f"jq gave more than {MAX_RESULTS:,} results.")
    if all(result is None for result in results):
        return NOTHING
    if first_only:
        return NOTHING if results[0] in ("", [], {}) else results[0]
    if single and len(results) > 1 and "array" not in declared_types(output.schema or {}):
        raise OutputError(f"jq gave {len(results):,} results, and the schema is of one value.")
    return results[0] if single and len(results) == 1 else results


async def validated(result: Any, output: Output) -> Any:
    """Return a `jq` output's result as its schema types it, or raise `OutputError`."""
    schema = output.schema
    # A bare string or object schema is the format's way to ask for the first result, whatever its type.
    if not schema or (
        schema.keys() <= {"type", "description"} and schema.get("type") in ("string", "object")
    ):
        return result
    if isinstance(result, str):
        result = values.from_text(result, schema)
    elif isinstance(result, list) and len(result) == 1 and isinstance(result[0], list):
        # If the list of results does not match, the program may have built the list itself.
        result = result[0] if await values.faults(result, schema) else result
    return await values.validated_result(result, schema)


class Preview:
    """Runs the `jq` outputs that follow a prompt on its reply so far, and emits each result that is new.

    Use it as `async with`, around the streaming. Leaving it waits for the results that are still due.
    """

    def __init__(
        self, prompt: Output, outputs: Sequence[Output], memory: Mapping[str, Any], emit: Emit
    ) -> None:
        key = prompt.key
        self._is_list = prompt.schema is not None and prompt.schema.get("type") == "array"
        self._outputs = dict(enumerate(outputs))
        self._emit = emit
        others = as_json({name: value for name, value in memory.items() if name != key})
        self._opening = f"{others[:-1]}{', ' if others != '{}' else ''}{json.dumps(key)}: "
        self._pieces: list[str] = []
        self._size = self._due = 0
        self._shown: dict[int, Any] = {}
        self._snapshots: asyncio.Queue[str | None] = asyncio.Queue()

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._query_snapshots())
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            self._task.cancel()
        else:
            self._snapshots.put_nowait(None)
            await self._task

    def add(self, text: str) -> None:
        """Take the next piece of the reply."""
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
        self._snapshots.put_nowait(as_json(partial))

    async def _query_snapshots(self) -> None:
        while (partial := await self._snapshots.get()) is not None:
            for index, output in list(self._outputs.items()):
                try:
                    result = await query(output, f"{self._opening}{partial}}}", _PREVIEW_SECONDS)
                except LimitExceeded:
                    del self._outputs[index]  # It gets its full time once, on the whole reply.
                except OutputError:
                    pass  # What the program needs may not have arrived.
                else:
                    if result is not NOTHING and result != self._shown.get(index):
                        self._shown[index] = result
                        self._emit(events.JqResult(output.key, result))
