"""One trigger: its transition, and those that `after` leads on to."""

from __future__ import annotations

import asyncio
import warnings
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any

from synapse.core import Grant
from synapse.core.events import Note
from synapse.core.threads import in_thread
from synapse.errors import ApprovalPending, LimitReached, StoreError, SynapseError
from synapse.synth import events
from synapse.synth.approvals import approve
from synapse.synth.definition import AFTER_MEMORY_KEY, Output, State, Transition
from synapse.synth.environment import TriggerEnvironment
from synapse.synth.errors import InputWarning, InvalidReply, OutputError, TransitionError, TransitionFailed
from synapse.synth.events import Emit
from synapse.synth.jq import NOTHING
from synapse.synth.memory import copied
from synapse.synth.operations import perform, run_udf
from synapse.synth.tasks import OutputContext, inputs_of
from synapse.synth.templates import guard

if TYPE_CHECKING:
    from synapse.synth.machine import Synth

#: Stores memory with the state that a transition has reached. If it raises, the transition fails.
Commit = Callable[[str], Awaitable[None]]

#: A chain that never waits lets other tasks run this often.
_YIELD_EVERY = 50


class TransitionRunner:
    """Each transition either completes or leaves state and memory as they were."""

    def __init__(
        self, synth: Synth, environment: TriggerEnvironment, emit: Emit, commit: Commit | None = None
    ) -> None:
        self._synth, self._environment, self._emit, self._commit = synth, environment, emit, commit
        self._taken = 0
        #: The output being worked on, else the trigger.
        self._active = ""
        self._grants: tuple[Grant, ...] = ()

    async def run(self, trigger: str, params: Mapping[str, Any]) -> dict[str, Any]:
        """The values of the first transition's outputs. Raises `TransitionError` or `TransitionFailed`."""
        synth = self._synth
        first = transition = await choose(synth, trigger, params)
        while True:
            self._active = transition.trigger
            self._update(transition.trigger)
            try:
                await self._take(transition, params)
                following = await self._following(transition)
            except (ApprovalPending, StoreError):
                raise  # The run is not over: it is taken up again.
            except Exception as error:
                raise self._failure(transition, error) from error
            if following is None:
                break
            transition, params = following, {}
            if self._taken % _YIELD_EVERY == 0:
                await asyncio.sleep(0)
        self._update(transition.trigger)
        return {output.key: synth.memory.get(output.key) for output in first.outputs}

    def _update(self, trigger: str) -> None:
        synth = self._synth
        leaving = synth.definition.states[synth.state].described
        self._emit(events.MachineUpdate(leaving, dict(synth.memory), synth.state, trigger))

    def _failure(self, transition: Transition, error: Exception) -> TransitionFailed:
        reason = str(error) if isinstance(error, SynapseError) else f"{type(error).__name__}: {error}"
        if isinstance(error, InvalidReply):
            self._emit(events.ReplyRejected(self._active))
        self._emit(events.OutputFailed(self._active, reason))
        return TransitionFailed(transition.trigger, self._active, reason)

    async def _take(self, transition: Transition, params: Mapping[str, Any]) -> None:
        synth, memory = self._synth, self._synth.memory
        # Only a user's function can change a value in place; every other operation makes a new one.
        deep = synth.postprocess_functions or any(output.operation == "udf" for output in transition.outputs)
        before = copied(memory) if deep else dict(memory)
        name = f"{self._taken}:{transition.trigger}"
        try:
            memory.update(params)
            inputs = inputs_of(transition, memory)
            await self._check(transition, inputs)
            self._emit(events.InputsRead(inputs))
            self._grants = ()
            if transition.approval:
                _, context = await self._environment.open()
                self._grants = await approve(
                    context.child(f"{name}:approval"), synth.name, transition, inputs
                )
            for index, output in enumerate(transition.outputs):
                await self._write(self._task(transition, output, f"{name}:{index}:{output.key}"))
            self._active = transition.trigger
            for index, function in enumerate(synth.postprocess_functions):
                output = Output(transition.trigger, "udf", function, transition.place)
                await run_udf(self._task(transition, output, f"{name}:postprocess:{index}"), function)
            if self._commit:
                await self._commit(transition.dest)
        except BaseException:
            memory.clear()
            memory.update(before)
            raise
        synth.state = transition.dest
        self._taken += 1
        self._emit(events.TransitionCompleted(transition.trigger))

    def _task(self, transition: Transition, output: Output, name: str) -> OutputContext:
        return OutputContext(
            self._synth, self._environment, self._emit, transition, output, name, self._grants
        )

    async def _write(self, task: OutputContext) -> None:
        self._active = key = task.output.key
        self._emit(events.OutputStarted(key))
        if task.output.operation and (value := await perform(task)) is not NOTHING:
            self._synth.memory[key] = value
            self._emit(events.MemorySet(key, value))
        self._emit(events.OutputCompleted(key))

    async def _check(self, transition: Transition, inputs: Mapping[str, Any]) -> None:
        for item in transition.inputs:
            if not item.schema or inputs[item.key] is None:
                continue
            try:
                check, value = item.schema.faults, inputs[item.key]
                faults = await in_thread(check, value) if item.schema.has_patterns else check(value)
            except OutputError as error:
                faults = [str(error)]
            if not faults:
                continue
            message = f"Input {item.key} of {transition.trigger} does not match its schema: {faults[0]}"
            if self._synth.strict:
                self._active = item.key
                raise OutputError(message)
            if self._environment.within:
                self._environment.within.emit(Note(text=self._environment.within.gate.secrets.mask(message)))
            else:
                warnings.warn(message, InputWarning, stacklevel=1)

    async def _following(self, transition: Transition) -> Transition | None:
        """The chain ends where memory names no trigger, or no guard lets the next one."""
        synth, trigger = self._synth, transition.after
        if trigger and trigger.startswith(AFTER_MEMORY_KEY):
            named = synth.memory.get(trigger.removeprefix(AFTER_MEMORY_KEY).strip())
            # `jq` with no schema gives a list of one.
            named = named[0] if isinstance(named, list) and len(named) == 1 else named
            trigger = None if named is None else str(named).strip()
        if (
            not trigger
            or (following := await _permitted(synth, _named(synth, trigger), synth.memory)) is None
        ):
            return None
        if self._taken >= synth.max_transitions:
            raise LimitReached(
                f"Stopped at the limit of {synth.max_transitions:,} transitions in one trigger "
                f"(max_transitions): `after` keeps leading on to {trigger}."
            )
        return following


async def choose(synth: Synth, trigger: str, params: Mapping[str, Any]) -> Transition:
    """The transition that a trigger would take now, or `TransitionError`."""
    candidates = _named(synth, trigger)
    if candidates[0].when is None:
        return candidates[0]
    if chosen := await _permitted(synth, candidates, {**synth.memory, **params}):
        return chosen
    guards = " or ".join(str(transition.when).strip() for transition in candidates)
    raise TransitionError(f"{trigger} leaves {synth.state} only when {guards}.")


async def available(
    state: State, memory: Mapping[str, Any], answered: Collection[str] = ()
) -> list[Transition]:
    """The transitions worth offering: all but those whose guard fails whatever their form is filled with.

    The `answered` inputs will not be asked for.
    """

    async def may_hold(transition: Transition) -> bool:
        if transition.when is None:
            return True
        try:
            test = guard(transition.when)
            asked = test.names.difference(answered) & {item.key for item in state.asked(transition.trigger)}
            return bool(asked or await test.render(inputs_of(transition, memory)))
        except OutputError:
            return True  # Firing it names the fault.

    return [transition for transition in state.leaving if await may_hold(transition)]


def _named(synth: Synth, trigger: str) -> list[Transition]:
    leaving = synth.definition.states[synth.state].leaving
    if found := [transition for transition in leaving if transition.trigger == trigger]:
        return found
    offered = ", ".join(dict.fromkeys(transition.trigger for transition in leaving))
    hint = f"Use one of: {offered}." if offered else "Nothing leaves it."
    raise TransitionError(f"No trigger named {str(trigger)[:100]!r} leaves {synth.state}. {hint}")


async def _permitted(
    synth: Synth, candidates: list[Transition], memory: Mapping[str, Any]
) -> Transition | None:
    for transition in candidates:
        try:
            if transition.when is None or await guard(transition.when).render(inputs_of(transition, memory)):
                return transition
        except OutputError as error:
            raise TransitionError(f"The guard of {transition.trigger} failed. {error}") from None
    return None
