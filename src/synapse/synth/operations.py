"""The operations that an output can have, and its loop."""

from __future__ import annotations

import asyncio
import inspect
import itertools
from collections.abc import Awaitable, Mapping
from dataclasses import replace
from typing import Any

from synapse.core.threads import in_thread
from synapse.errors import ApprovalPending, SynapseError
from synapse.synth import events, jq, prompt_output, tool_outputs, values
from synapse.synth.composition import call_synth
from synapse.synth.errors import OutputError
from synapse.synth.jq import NOTHING
from synapse.synth.memory import as_json, copied
from synapse.synth.output_context import OutputContext
from synapse.synth.rag import KnowledgeRAG
from synapse.synth.retries import Operation, recoverable, with_retries
from synapse.synth.schemas import Schema
from synapse.synth.source_reader import suggest
from synapse.synth.templates import template
from synapse.synth.user_defined_functions import Udf

MAX_LOOP_ITEMS = 10_000

#: These give the same result every time, so they are neither tried again nor recorded.
_PURE = frozenset((None, "append", "interleave", "reset", "jinja", "jq"))


def perform(task: OutputContext) -> Awaitable[Any]:
    """Return the output's value, or `NOTHING`."""
    return _loop(task) if task.output.loop and task.output.operation else _once(task)


def _once(task: OutputContext) -> Awaitable[Any]:
    output, transition = task.output, task.transition
    operation = _OPERATIONS[output.operation]
    recovers = output.retry or transition.on_error or transition.on_refusal
    return with_retries(operation, task) if recovers and output.operation not in _PURE else operation(task)


def most_severe(failures: Mapping[int, Exception]) -> int:
    """Choose which of several concurrent failures to raise: one that ends the run, then a pause, then the first."""

    def rank(index: int) -> tuple[int, int]:
        error = failures[index]
        return (1 if isinstance(error, ApprovalPending) else 2 if recoverable(error) else 0), index

    return min(failures, key=rank)


async def _nothing(_task: OutputContext) -> Any:
    return NOTHING


async def _loop(task: OutputContext) -> list[Any]:
    assert task.output.loop
    memory = task.synth.memory
    items = [
        {name: item}
        for name, source in task.output.loop.matrix
        for item in (_list_at(memory, source) if isinstance(source, str) else copied(source))
    ]
    if len(items) > MAX_LOOP_ITEMS:
        raise OutputError(f"The loop has {len(items):,} items, and the limit is {MAX_LOOP_ITEMS:,}.")
    results: list[Any] = [NOTHING] * len(items)
    failures: dict[int, Exception] = {}
    waiting = enumerate(items)

    async def work() -> None:
        # After a failure no item starts, but those under way finish: a call cut off has no known outcome.
        while not failures and (taken := next(waiting, None)):
            index, bound = taken
            try:
                results[index] = await _once(replace(task, name=f"{task.name}[{index}]", bound=bound))
            except Exception as error:
                failures[index] = error

    async with asyncio.TaskGroup() as group:
        for _ in range(min(task.output.loop.concurrency, len(items))):
            group.create_task(work())
    if failures:
        raise failures[most_severe(failures)]
    return [result for result in results if result is not NOTHING]


def _list_at(memory: dict[str, Any], key: str) -> list[Any]:
    value = memory.get(key)
    if value is not None and not isinstance(value, list | tuple):
        raise OutputError(f"{key} must be a list, and it is {type(value).__name__}: {repr(value)[:60]}")
    return list(value or ())


async def _append(task: OutputContext) -> list[Any]:
    memory = task.memory
    added = [copied(memory[key]) for key in task.output.argument if memory.get(key) is not None]
    return _list_at(memory, task.output.key) + added


async def _interleave(task: OutputContext) -> list[dict[str, Any]]:
    memory = task.memory
    lists = [_list_at(memory, key) for key in task.output.argument]
    merged = []
    for row in itertools.zip_longest(*lists, fillvalue={}):
        item: dict[str, Any] = {}
        for value in row:
            item |= value if isinstance(value, dict) else {"interleave": value}
        merged.append(item)
    return merged


async def _jinja(task: OutputContext) -> Any:
    compiled, schema = template(task.output.argument), task.output.schema
    if compiled.varies:
        text = await task.environment.step(task.name, lambda: compiled.render(task.inputs))
    else:
        text = await compiled.render(task.inputs)
    if not schema:
        return text
    value = values.from_text(text, schema)
    if task.bound and schema.get("type") == "array" and not isinstance(value, list):
        # The schema is of the list that the loop collects.
        schema = Schema(items if isinstance(items := schema.get("items"), dict) else {})
        value = values.from_text(text, schema)
    return await values.validated_result(value, schema)


async def _reset(task: OutputContext) -> Any:
    value = task.memory.get(task.output.key)
    kinds = (bool, int, float, str, bytes, list, tuple, dict, set)
    return next((kind() for kind in kinds if isinstance(value, kind)), None)


async def _udf(task: OutputContext) -> Any:
    name, functions = task.output.argument, task.synth.user_defined_functions
    if name not in functions:
        hint = suggest(name, functions) or " Give it in user_defined_functions, or with --udf FILE."
        raise OutputError(f"There is no UDF named {name}.{hint}")
    return await run_udf(task, functions[name])


async def run_udf(task: OutputContext, function: Udf) -> Any:
    """Return a function's result. A durable run also records what the function changed in memory."""
    memory = task.memory
    if not task.environment.durable:
        return await _call_udf(task, function, memory)

    async def work() -> dict[str, Any]:
        draft = copied(memory)
        value = await _call_udf(task, function, draft)
        changed = {key: item for key, item in draft.items() if as_json(item) != as_json(memory.get(key, ...))}
        return {"value": value, "changed": changed, "removed": [key for key in memory if key not in draft]}

    done = await task.environment.step(task.name, work)
    memory.update(done["changed"])
    for key in done["removed"]:
        memory.pop(key, None)
    return done["value"]


async def _call_udf(task: OutputContext, function: Udf, memory: dict[str, Any]) -> Any:
    # A script's functions run on its own thread. Beside other runs or outputs, one that blocks must not stall them.
    alone = task.environment.within is None and task.output.group is None
    inline = alone or inspect.iscoroutinefunction(function)
    try:
        value = function(memory) if inline else await in_thread(function, memory)
        return await value if inspect.isawaitable(value) else value
    except SynapseError:
        raise
    except Exception as error:
        name = getattr(function, "__name__", "The function")
        raise OutputError(f"{name} raised {type(error).__name__}: {error}", transient=True) from error


async def _rag(task: OutputContext) -> Any:
    prompt, config = await task.render(task.output.argument), task.output.rag_config

    async def work() -> Any:
        if task.synth.rag_runner is not None:
            return await task.synth.rag_runner.query(prompt, config)
        from synapse.knowledge.knowledge_base import KnowledgeBase

        host, _ = await task.environment.open()
        if (knowledge := task.synth.clients.kept.get("knowledge")) is None:
            knowledge = task.synth.clients.keep("knowledge", KnowledgeBase(host.db, host.settings))
        return await KnowledgeRAG(knowledge).query(prompt, config)

    return await task.environment.step(task.name, work)


async def _jq(task: OutputContext) -> Any:
    async def work() -> list[Any]:
        result = await jq.query(task.output, as_json(task.memory))
        return [] if result is NOTHING else [result]

    reads_clock = "now" in task.output.argument
    found = await (task.environment.step(task.name, work) if reads_clock else work())
    if not found:
        return NOTHING
    value = await jq.validated(found[0], task.output)
    task.emit(events.JqResult(task.output.key, value))
    return value


_OPERATIONS: dict[str | None, Operation] = {
    None: _nothing,
    "append": _append,
    "interleave": _interleave,
    "jinja": _jinja,
    "prompt": prompt_output.prompt,
    "reset": _reset,
    "udf": _udf,
    "tool": tool_outputs.tool,
    "rag": _rag,
    "jq": _jq,
    "agent": tool_outputs.agent,
    "function": tool_outputs.function,
    "synth": call_synth,
}
