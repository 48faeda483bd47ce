"""Try an output again after a transient failure, and record the failures that a synth recovers from."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from synapse.errors import ModelError, NoModel, RunStopped, StoreError, SynapseError, Unavailable
from synapse.synth import events
from synapse.synth.errors import CheckFailed, OutputError
from synapse.synth.output_context import OutputContext

Operation = Callable[[OutputContext], Awaitable[Any]]


def recoverable(error: Exception) -> OutputError | None:
    """Return a failure in the form that `retry` and `on_error` handle, or None if it must end the run."""
    if isinstance(error, OutputError):
        return error
    if isinstance(error, RunStopped | StoreError | CheckFailed):
        return None
    outage = isinstance(error, ModelError | Unavailable | OSError) and not isinstance(error, NoModel)
    return OutputError(describe(error), transient=outage)


def describe(error: Exception) -> str:
    """Return an error's message, with its class if it is not one of Synapse's."""
    return str(error) if isinstance(error, SynapseError) else f"{type(error).__name__}: {error}"


async def with_retries(operation: Operation, task: OutputContext) -> Any:
    """Return an operation's value, trying as often as the output's `retry` allows."""
    policy, number = task.output.retry, 0
    while True:
        name = f"{task.name}#{number}" if number else task.name
        attempt = replace(task, name=name, will_retry=policy is not None and number < policy.times)
        try:
            return await (_recorded(operation, attempt) if task.environment.durable else operation(attempt))
        except Exception as error:
            failure = recoverable(error)
            if not (policy and attempt.will_retry and failure and failure.transient):
                raise
        number += 1
        event = events.OutputRetried(task.output.key, number, policy.seconds_before(number), str(failure))
        await task.environment.step(f"{name}:wait", functools.partial(_wait, task, event))


async def _wait(task: OutputContext, event: events.OutputRetried) -> None:
    task.emit(event)
    await asyncio.sleep(event.seconds)


async def _recorded(operation: Operation, task: OutputContext) -> Any:
    """Store whether an attempt failed, so that a resumed run takes the same branch and repeats no call."""
    results = []

    async def attempt() -> dict[str, Any] | None:
        try:
            results.append(await operation(task))
        except Exception as error:
            if (failure := recoverable(error)) is None:
                raise
            return {"message": str(failure), **vars(failure)}
        return None

    if failed := await task.environment.step(f"{task.name}:outcome", attempt):
        raise OutputError(**failed)
    # An attempt that succeeded before the run resumed reads its own steps back.
    return results[0] if results else await operation(task)
