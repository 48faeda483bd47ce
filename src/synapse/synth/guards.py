"""Choose the transition that a trigger takes, by its guards."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from synapse.synth import inputs
from synapse.synth.definition import ERROR_KEY, Definition, State, Transition
from synapse.synth.errors import InputError, OutputError, TransitionError
from synapse.synth.inputs import inputs_of
from synapse.synth.templates import guard

if TYPE_CHECKING:
    from synapse.synth.machine import Synth


async def admit(
    synth: Synth, trigger: str, params: Mapping[str, Any], warn: Callable[[str], None]
) -> tuple[Transition, Mapping[str, Any]]:
    """Return the transition that a trigger takes now, and its typed inputs. Raise `TransitionError` if none."""
    candidates = named(synth, trigger)
    if params:
        inputs.check_names(synth, params, candidates, warn)
        params = inputs.typed(params, candidates)
    memory = {**synth.memory, **params} if params else synth.memory
    if (chosen := await first_allowed(synth.definition, candidates, memory)) is None:
        guards = " or ".join(str(transition.when).strip() for transition in candidates)
        raise TransitionError(f"{trigger} leaves {synth.state} only when {guards}.")
    if absent := inputs.missing(synth.definition, chosen, memory):
        raise InputError(inputs.describe_missing(trigger, absent))
    return chosen, params


def named(synth: Synth, trigger: str) -> list[Transition]:
    """Return the transitions of a trigger that leave the current state, or raise `TransitionError`."""
    leaving = synth.definition.states[synth.state].leaving
    if found := [transition for transition in leaving if transition.trigger == trigger]:
        return found
    offered = ", ".join(dict.fromkeys(transition.trigger for transition in leaving))
    hint = f"Use one of: {offered}." if offered else "Nothing leaves it."
    raise TransitionError(f"No trigger named {str(trigger)[:100]!r} leaves {synth.state}. {hint}")


async def first_allowed(
    definition: Definition, candidates: Sequence[Transition], memory: Mapping[str, Any]
) -> Transition | None:
    """Return the first transition whose guard holds, or that has none."""
    for transition in candidates:
        try:
            if transition.when is None or await guard(transition.when).render(inputs_of(transition, memory)):
                return transition
        except OutputError as error:
            where = definition.source.location((*transition.place, "when"))
            raise TransitionError(f"The guard of {transition.trigger} failed ({where}). {error}") from None
    return None


async def available(
    state: State, memory: Mapping[str, Any], answered: Collection[str] = ()
) -> list[Transition]:
    """Return the transitions to offer a user. The `answered` inputs will not be asked for.

    It leaves out those whose guard fails whatever their form is filled with, and those that read an `error`.
    """

    async def may_hold(transition: Transition) -> bool:
        if transition.trigger in state.recoveries and ERROR_KEY in inputs_of(transition, memory):
            return False
        if transition.when is None:
            return True
        try:
            test = guard(transition.when)
            asked = test.names.difference(answered) & {item.key for item in state.asked(transition.trigger)}
            return bool(asked or await test.render(inputs_of(transition, memory)))
        except OutputError:
            return True  # Firing it reports the fault.

    return [transition for transition in state.leaving if await may_hold(transition)]
