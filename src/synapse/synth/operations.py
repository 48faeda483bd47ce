"""Each operation that an output can have, and its loop."""

from __future__ import annotations

import asyncio
import inspect
import itertools
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from synapse.core.threads import in_thread
from synapse.errors import SynapseError
from synapse.synth import events, prompt_output, tool_outputs
from synapse.synth.errors import OutputError
from synapse.synth.jq import NOTHING, query
from synapse.synth.memory import as_json, copied
from synapse.synth.parser import suggest
from synapse.synth.rag import KnowledgeRAG
from synapse.synth.tasks import OutputContext
from synapse.synth.templates import template
from synapse.synth.udfs import Udf

MAX_LOOP_ITEMS = 10_000


def perform(task: OutputContext) -> Awaitable[Any]:
    """The output's value, or `NOTHING`. The output must have an operation."""
    return _loop(task) if task.output.loop else _once(task)


def _once(task: OutputContext) -> Awaitable[Any]:
    return _OPERATIONS[task.output.operation or ""](task)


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
        raise failures[min(failures)]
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
    for values in itertools.zip_longest(*lists, fillvalue={}):
        item: dict[str, Any] = {}
        for value in values:
            item |= value if isinstance(value, dict) else {"interleave": value}
        merged.append(item)
    return merged


async def _jinja(task: OutputContext) -> Any:
    compiled = template(task.output.argument)
    if not compiled.varies:
        return await compiled.render(task.inputs)

    async def render() -> str:
        return await compiled.render(task.inputs)

    return await task.environment.step(task.name, render)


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
    """A function's result. What it changes in memory is recorded with it, for a run that resumes."""
    memory = task.memory
    if not task.environment.durable:
        return await _called(task, function, memory)

    async def work() -> dict[str, Any]:
        draft = copied(memory)
        value = await _called(task, function, draft)
        changed = {key: item for key, item in draft.items() if as_json(item) != as_json(memory.get(key, ...))}
        return {"value": value, "changed": changed, "removed": [key for key in memory if key not in draft]}

    done = await task.environment.step(task.name, work)
    memory.update(done["changed"])
    for key in done["removed"]:
        memory.pop(key, None)
    return done["value"]


async def _called(task: OutputContext, function: Udf, memory: dict[str, Any]) -> Any:
    # A script's own functions run on its own thread. Among other runs, one that blocks must not stall them.
    inline = task.environment.within is None or inspect.iscoroutinefunction(function)
    try:
        value = function(memory) if inline else await in_thread(function, memory)
        return await value if inspect.isawaitable(value) else value
    except SynapseError:
        raise
    except Exception as error:
        name = getattr(function, "__name__", "The function")
        raise OutputError(f"{name} raised {type(error).__name__}: {error}") from error


async def _rag(task: OutputContext) -> Any:
    prompt, config = await task.render(task.output.argument), task.output.rag_config

    async def work() -> Any:
        if task.synth.rag_runner is not None:
            return await task.synth.rag_runner.query(prompt, config)
        from synapse.knowledge.knowledge_base import KnowledgeBase

        host, _ = await task.environment.open()
        if (knowledge := task.synth.lease.kept.get("knowledge")) is None:
            knowledge = task.synth.lease.keep("knowledge", KnowledgeBase(host.db, host.settings))
        return await KnowledgeRAG(knowledge).query(prompt, config)

    return await task.environment.step(task.name, work)


async def _jq(task: OutputContext) -> Any:
    async def work() -> list[Any]:
        result = await query(task.output, as_json(task.memory))
        return [] if result is NOTHING else [result]

    reads_clock = "now" in task.output.argument
    found = await (task.environment.step(task.name, work) if reads_clock else work())
    if not found:
        return NOTHING
    task.emit(events.JqResult(task.output.key, found[0]))
    return found[0]


_OPERATIONS: dict[str, Callable[[OutputContext], Awaitable[Any]]] = {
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
}
