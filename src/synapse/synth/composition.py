"""The `synth` operation: run another synth, and return the state and memory that it ends with."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from synapse.synth import events, inputs
from synapse.synth.errors import OutputError, TransitionError
from synapse.synth.memory import copied
from synapse.synth.output_context import OutputContext, arguments_of
from synapse.synth.retries import recoverable
from synapse.synth.walk import AmbiguousTrigger, walk


async def call_synth(task: OutputContext) -> dict[str, Any]:
    """Fire the output's `trigger` on a new instance of its synth. With none, walk as far as one trigger leads."""
    output = task.output
    assert output.called
    called = task.synth.subordinate(output.called, output.argument)
    given = inputs.typed(copied(await arguments_of(output, task.inputs)), output.called.transitions)

    def emit(event: events.TransitionEvent) -> None:
        # Its other events describe a state and a memory that are not the caller's.
        if isinstance(event, events.ReplyChunk | events.ModelChosen | events.OutputRetried):
            task.emit(replace(event, key=output.key))

    runner = called.runner(task.environment, emit, prefix=f"{task.name}>")
    try:
        if output.trigger:
            await runner.run(output.trigger, given, ask=True)
        else:
            inputs.check_names(called, given, output.called.transitions, task.environment.warn)
            called.memory.update(given)
            async for trigger, params in walk(called, given):
                await runner.run(trigger, params, ask=True)
    except AmbiguousTrigger as error:
        raise OutputError(f"In {output.argument}: {error}") from None
    except TransitionError as error:
        cause = error.__cause__ if isinstance(error.__cause__, Exception) else error
        if (failure := recoverable(cause)) is None:
            raise cause from None
        # It is not transient: to run the whole synth again would repeat the calls that succeeded.
        message = f"In {output.argument}: {error}"
        raise OutputError(message, refused=failure.refused, status=failure.status) from None
    return {"state": called.state, "memory": called.memory}
