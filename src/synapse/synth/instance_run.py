"""`InstanceRun`: fire triggers on a held instance, and store each transition."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from synapse.core import Caller, Context
from synapse.errors import Denied
from synapse.synth.definition import Transition
from synapse.synth.events import MemorySet, RunEventConverter, TransitionCompleted, TransitionEvent
from synapse.synth.guards import named
from synapse.synth.history import MemoryEncoder
from synapse.synth.instances import Instance, Instances
from synapse.synth.machine import Synth
from synapse.synth.memory import plain
from synapse.synth.walk import walk

#: A trigger's name and inputs.
Planned = tuple[str, Mapping[str, Any]]


class InstanceRun:
    """One run's work on an instance, from the version that it had when the run took hold of it.

    A resumed run goes through the transitions up to version `stored` again from their recorded steps, and
    emits and stores nothing for them.
    """

    def __init__(
        self, instances: Instances, synth: Synth, context: Context, start: Instance, stored: int
    ) -> None:
        self._instances, self._synth, self._context, self._start = instances, synth, context, start
        self._version, self._stored = start.version, stored
        self._encoder = MemoryEncoder(start.memory)
        self._events = RunEventConverter(context.gate.redacted_json)
        self._written: dict[str, None] = {}

    async def fire(self, trigger: str, params: Mapping[str, Any]) -> dict[str, Any]:
        """Fire one trigger. Return the new `state`, and the `outputs` of its first transition."""
        synth, context = self._synth, self._context
        require_form(synth, trigger, params, context.caller)
        outputs = await synth.fire(trigger, params, emit=self._emit, context=context, commit=self._commit)
        return {"state": synth.state, "outputs": plain(outputs)}

    async def follow(self, planned: Sequence[Planned], answered: Sequence[str]) -> dict[str, Any]:
        """Fire each planned trigger, or with none walk. Return the `state`, and all that the last trigger wrote."""
        synth = self._synth
        answers = {key: synth.memory[key] for key in answered if key in synth.memory}
        for trigger, params in planned:
            asked = synth.definition.states[synth.state].asked(trigger)
            await self._ask_and_fire(
                trigger, {**{i.key: answers[i.key] for i in asked if i.key in answers}, **params}
            )
        if not planned:
            async for trigger, params in walk(synth, answers):
                await self._ask_and_fire(trigger, params)
        outputs = {key: synth.memory[key] for key in self._written if key in synth.memory}
        return {"state": synth.state, "outputs": plain(outputs)}

    async def _ask_and_fire(self, trigger: str, params: Mapping[str, Any]) -> None:
        self._written.clear()
        context = self._context.child("trigger")
        await self._synth.fire(
            trigger, params, emit=self._emit, context=context, commit=self._commit, ask=True
        )

    def _emit(self, event: TransitionEvent) -> None:
        if isinstance(event, MemorySet):
            self._written[event.key] = None
        # The event that ends a transition comes after its commit.
        if self._version - isinstance(event, TransitionCompleted) >= self._stored:
            self._context.emit(self._events.convert(event))

    async def _commit(self, transition: Transition) -> None:
        encoded = self._encoder.encode(self._synth.memory)
        if self._version >= self._stored:
            await self._instances.save(self._start.id, self._context, transition, encoded, self._version + 1)
        self._version += 1


def require_form(synth: Synth, trigger: str, params: Mapping[str, Any], caller: Caller) -> None:
    """Raise `Denied` if a caller below admin sets more than the trigger's form, since a guard may rely on it."""
    if caller.has("admin"):
        return
    named(synth, trigger)
    asked = [item.key for item in synth.definition.states[synth.state].asked(trigger)]
    if others := [key for key in params if key not in asked]:
        allowed = f"It takes: {', '.join(asked)}." if asked else "It takes none."
        raise Denied(f"Only an admin may set {others[0][:100]} in {trigger}. {allowed}")
