"""Choose triggers automatically, for `synapse synth run` and for a synth that another calls."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING, Any

from synapse.errors import RunStopped
from synapse.synth.guards import available

if TYPE_CHECKING:
    from synapse.synth.machine import Synth


class AmbiguousTrigger(RunStopped):
    """Several triggers lead on from a state, and none is the `default`."""


async def walk(synth: Synth, answers: Mapping[str, Any]) -> AsyncIterator[tuple[str, dict[str, Any]]]:
    """Yield a trigger and its inputs for as long as exactly one leads to a state not yet visited.

    The caller fires each before it takes the next. `answers` fill the forms, even if an output has since
    overwritten one in memory.
    """
    moved = False
    while True:
        state = synth.definition.states[synth.state]
        leaving = [
            t for t in await available(state, synth.memory, answers) if t.trigger not in state.recoveries
        ]
        fresh = [transition for transition in leaving if transition.dest not in synth.visited]
        onward = fresh if fresh or moved else leaving
        if not (names := list(dict.fromkeys(t.trigger for t in [t for t in onward if t.default] or onward))):
            return
        if len(names) > 1:
            raise AmbiguousTrigger(f"Stopped in {state.name}. Choose a trigger: {', '.join(names)}.")
        seen = len(synth.visited)
        yield names[0], {item.key: answers[item.key] for item in state.asked(names[0]) if item.key in answers}
        if moved and len(synth.visited) == seen:  # A guard or a failure led back, and would do so again.
            return
        moved = True
