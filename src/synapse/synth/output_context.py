"""`OutputContext`: what an operation works with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from synapse.core import Context, Grant
from synapse.synth.definition import Output, Transition
from synapse.synth.environment import TriggerEnvironment
from synapse.synth.events import Emit
from synapse.synth.inputs import inputs_of
from synapse.synth.templates import template

if TYPE_CHECKING:
    from synapse.app import Synapse
    from synapse.synth.machine import Synth


@dataclass(slots=True)
class OutputContext:
    """One output of a transition, or one item of its loop."""

    synth: Synth
    environment: TriggerEnvironment
    emit: Emit
    transition: Transition
    output: Output
    #: Unique within the trigger, and the same when a run resumes.
    name: str
    #: The calls that the transition's approval covers.
    grants: tuple[Grant, ...] = ()
    #: The loop's name and item.
    bound: Mapping[str, Any] = field(default_factory=dict)
    #: Whether a transient failure would be tried again.
    will_retry: bool = False

    @property
    def memory(self) -> dict[str, Any]:
        """Memory, with the loop's item."""
        return {**self.synth.memory, **self.bound} if self.bound else self.synth.memory

    @property
    def inputs(self) -> dict[str, Any]:
        """The values that templates see."""
        return {**inputs_of(self.transition, self.synth.memory), **self.bound}

    @property
    def later_outputs(self) -> Sequence[Output]:
        outputs = self.transition.outputs
        return outputs[next(n for n, output in enumerate(outputs) if output is self.output) + 1 :]

    async def render(self, text: str) -> str:
        return await template(text).render(self.inputs)

    async def open(self) -> tuple[Synapse, Context]:
        """Return the application, and a context whose key is this output's."""
        host, context = await self.environment.open()
        return host, context.child(self.name)


async def arguments_of(output: Output, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Fill an output's `input_name_map`. Each text is an input's name, or else a template."""

    async def filled(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return inputs[value] if value in inputs else await template(value).render(inputs)

    return {str(name): await filled(value) for name, value in output.input_name_map.items()}
