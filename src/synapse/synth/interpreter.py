"""Run one trigger: its transition, and those that `after`, `on_error` and `on_refusal` lead on to."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from synapse.core import Grant
from synapse.errors import ApprovalPending, LimitReached, StoreError
from synapse.policy.questions import can_ask
from synapse.synth import events, inputs, values
from synapse.synth.approvals import approve
from synapse.synth.definition import AFTER_MEMORY_KEY, CALLING_OPERATIONS, ERROR_KEY, Output, Transition
from synapse.synth.environment import TriggerEnvironment
from synapse.synth.errors import CheckFailed, InputError, InvalidReply, OutputError, TransitionFailed
from synapse.synth.events import Emit
from synapse.synth.guards import admit, first_allowed, named
from synapse.synth.inputs import inputs_of
from synapse.synth.jq import NOTHING
from synapse.synth.memory import copied
from synapse.synth.operations import most_severe, perform, run_udf
from synapse.synth.output_context import OutputContext
from synapse.synth.retries import describe, recoverable

if TYPE_CHECKING:
    from synapse.synth.machine import Synth

#: Stores memory as a transition has left it. If it raises, the transition fails.
Commit = Callable[[Transition], Awaitable[None]]
#: A transition to take, and the values to put in memory first.
_Move = tuple[Transition, Mapping[str, Any]]

#: A chain that never waits lets other tasks run this often.
_YIELD_EVERY = 50


class _Rerouted(Exception):
    """An approver's edits have made the guards choose another transition."""

    def __init__(self, transition: Transition, edits: Mapping[str, Any]) -> None:
        self.transition, self.edits = transition, edits


class TransitionRunner:
    """Takes transitions. Each either completes or leaves state and memory as they were.

    `prefix` starts the name of each step, for a synth that another calls.
    """

    def __init__(
        self,
        synth: Synth,
        environment: TriggerEnvironment,
        emit: Emit,
        commit: Commit | None = None,
        prefix: str = "",
    ) -> None:
        self._synth, self._environment, self._emit, self._commit = synth, environment, emit, commit
        self._prefix = prefix
        self._tried = 0
        #: The output being worked on, or else the trigger.
        self._active = ""
        self._grants: tuple[Grant, ...] = ()
        #: What the approver changed in the transition being taken. Its failure branch keeps them.
        self._edits: Mapping[str, Any] = {}
        #: A synth that another calls was checked with its caller.
        self._checked = bool(prefix)

    async def run(self, trigger: str, params: Mapping[str, Any], *, ask: bool = False) -> dict[str, Any]:
        """Return the outputs of the first transition that completes. With `ask`, ask for missing inputs.

        Raise `TransitionError` if the trigger cannot be taken, and `TransitionFailed` if a transition fails.
        """
        synth, first = self._synth, None
        if ask:
            params = {**params, **await self._ask(trigger, {**synth.memory, **params})}
        move: _Move | None = await admit(synth, trigger, params, self._environment.warn)
        while move:
            transition, params = move
            self._active = transition.trigger
            self._update(transition.trigger)
            try:
                try:
                    await self._take(transition, params)
                except _Rerouted as rerouted:
                    move = rerouted.transition, {**params, **rerouted.edits}
                except Exception as error:
                    if not (move := await self._recovery(transition, {**params, **self._edits}, error)):
                        raise
                else:
                    first = first or transition
                    move = await self._following(transition) if transition.after else None
                if move:
                    await self._check_limit(move[0])
            except (ApprovalPending, StoreError):
                raise  # The run is not over, and will be resumed.
            except Exception as error:
                raise self._failure(transition, error) from error
        self._update(transition.trigger)
        assert first
        return {output.key: synth.memory.get(output.key) for output in first.outputs}

    async def _check_limit(self, following: Transition) -> None:
        if self._environment.transitions >= self._synth.max_transitions:
            raise LimitReached(
                f"Stopped at the limit of {self._synth.max_transitions:,} transitions in one trigger "
                f"(max_transitions): the synth keeps leading on to {following.trigger}."
            )
        if self._tried % _YIELD_EVERY == 0:
            await asyncio.sleep(0)

    def _update(self, trigger: str) -> None:
        synth = self._synth
        leaving = synth.definition.states[synth.state].described
        self._emit(events.MachineUpdate(leaving, dict(synth.memory), synth.state, trigger))

    def _failure(self, transition: Transition, error: Exception) -> TransitionFailed:
        key, reason = error.key if isinstance(error, CheckFailed) else self._active, describe(error)
        if isinstance(error, InvalidReply):
            self._emit(events.ReplyRejected(key))
        self._emit(events.OutputFailed(key, reason))
        return TransitionFailed(transition.trigger, key, reason)

    async def _take(self, transition: Transition, params: Mapping[str, Any]) -> None:
        synth, memory = self._synth, self._synth.memory
        # Only a user's function can change a value in place; every other operation makes a new one.
        before = copied(memory) if transition.has_udfs or synth.postprocess_functions else dict(memory)
        name = f"{self._prefix}{self._tried}:{transition.trigger}"
        self._tried += 1
        self._edits = {}
        self._environment.transitions += 1
        try:
            memory.update(params)
            given = inputs_of(transition, memory)
            await self._check_schemas(transition, given)
            self._emit(events.InputsRead(given))
            self._grants = ()
            if transition.approval:
                await self._approve(transition, given, name)
            for stage in transition.stages:
                await self._write([self._task(transition, out, f"{name}:{n}:{out.key}") for n, out in stage])
            self._active = transition.trigger
            for index, function in enumerate(synth.postprocess_functions):
                output = Output(transition.trigger, "udf", function, transition.place)
                await run_udf(self._task(transition, output, f"{name}:postprocess:{index}"), function)
            if self._commit:
                await self._commit(transition)
        except BaseException:
            memory.clear()
            memory.update(before)
            raise
        synth.state = transition.dest
        synth.visited.add(transition.dest)
        self._emit(events.TransitionCompleted(transition.trigger))

    def _task(self, transition: Transition, output: Output, name: str) -> OutputContext:
        return OutputContext(
            self._synth, self._environment, self._emit, transition, output, name, self._grants
        )

    async def _preflight(self, transition: Transition) -> None:
        if not self._checked:
            self._checked = True
            await self._synth.preflight.check(self._synth, transition, self._environment)

    async def _approve(self, transition: Transition, given: Mapping[str, Any], name: str) -> None:
        synth = self._synth
        await self._preflight(transition)
        _, context = await self._environment.open()
        edits, self._grants = await approve(context.child(f"{name}:approval"), synth.name, transition, given)
        if not edits:
            return
        synth.memory.update(edits)
        # The guards choose again, or a moderator could raise an amount past the one that sends it to an admin.
        chosen = await first_allowed(synth.definition, named(synth, transition.trigger), synth.memory)
        if chosen is None:
            raise OutputError(f"With those edits, no guard allows {transition.trigger}.", refused=True)
        if chosen is not transition:
            raise _Rerouted(chosen, edits)
        self._edits = edits
        for key, value in edits.items():
            self._emit(events.MemorySet(key, value))

    async def _write(self, tasks: Sequence[OutputContext]) -> None:
        """Run one output, or the outputs of a `parallel` group, and put their values in memory."""
        for task in tasks:
            self._active = task.output.key
            self._emit(events.OutputStarted(task.output.key))
            if task.output.operation in CALLING_OPERATIONS:
                await self._preflight(task.transition)
        results = [await perform(tasks[0])] if len(tasks) == 1 else await self._in_parallel(tasks)
        for task, value in zip(tasks, results, strict=True):
            if value is not NOTHING:
                self._synth.memory[task.output.key] = value
                self._emit(events.MemorySet(task.output.key, value))
            self._emit(events.OutputCompleted(task.output.key))

    async def _in_parallel(self, tasks: Sequence[OutputContext]) -> list[Any]:
        failures: dict[int, Exception] = {}

        async def attempt(index: int) -> Any:
            # A failure cancels no other output, because a call that is cut off has no known outcome.
            try:
                return await perform(tasks[index])
            except Exception as error:
                failures[index] = error

        async with asyncio.TaskGroup() as group:
            running = [group.create_task(attempt(index)) for index in range(len(tasks))]
        if failures:
            index = most_severe(failures)
            self._active = tasks[index].output.key
            raise failures[index]
        return [each.result() for each in running]

    async def _check_schemas(self, transition: Transition, given: Mapping[str, Any]) -> None:
        for item in transition.inputs:
            if not item.schema or given[item.key] is None:
                continue
            try:
                faults = await values.faults(given[item.key], item.schema)
            except OutputError as error:
                faults = [str(error)]
            if not faults:
                continue
            message = f"Input {item.key} of {transition.trigger} does not match its schema: {faults[0]}"
            if self._synth.strict:
                self._active = item.key
                raise OutputError(message)
            self._environment.warn(message)

    async def _ask(self, trigger: str, memory: Mapping[str, Any]) -> dict[str, Any]:
        """Ask for the inputs of a trigger's form that have no value, if the run has anyone to ask."""
        synth, within = self._synth, self._environment.within
        answers: dict[str, Any] = {}
        if within is None or not can_ask(within):
            return answers
        wanted = synth.definition.states[synth.state].asked(trigger)
        wanted = [item for item in wanted if memory.get(item.key) is None and item.required is not False]
        if wanted and trigger not in await synth.offered(memory):
            return answers
        for item in wanted:
            context = within.child(f"{self._prefix}{self._tried}:{trigger}:{item.key}")
            answers[item.key] = await inputs.ask(context, f"{synth.name}.{trigger}", item, memory)
        return answers

    async def _choose(self, trigger: str, params: Mapping[str, Any]) -> _Move | None:
        """Return the move for a trigger that the synth fires by itself, or None if no guard allows it."""
        synth = self._synth
        candidates, memory = named(synth, trigger), {**synth.memory, **params} if params else synth.memory
        if self._environment.within and (answers := await self._ask(trigger, memory)):
            params, memory = {**params, **answers}, {**memory, **answers}
        if (chosen := await first_allowed(synth.definition, candidates, memory)) is None:
            return None
        if absent := inputs.missing(synth.definition, chosen, memory):
            raise InputError(inputs.describe_missing(trigger, absent))
        return chosen, params

    async def _following(self, transition: Transition) -> _Move | None:
        """Follow `after`. The chain ends where memory names no trigger, or no guard allows the next one."""
        trigger = transition.after
        if trigger and trigger.startswith(AFTER_MEMORY_KEY):
            value = self._synth.memory.get(trigger.removeprefix(AFTER_MEMORY_KEY).strip())
            # `jq` with no schema gives a list of one.
            value = value[0] if isinstance(value, list) and len(value) == 1 else value
            trigger = None if value is None else str(value).strip()
        return await self._choose(trigger, {}) if trigger else None

    async def _recovery(
        self, transition: Transition, params: Mapping[str, Any], error: Exception
    ) -> _Move | None:
        """Follow `on_error` or `on_refusal`, from the state that the failed transition did not leave."""
        failure = recoverable(error)
        trigger = failure and (transition.on_refusal if failure.refused else transition.on_error)
        if failure is None or not trigger:
            return None
        record = {"message": str(failure), "trigger": transition.trigger, "key": self._active}
        if move := await self._choose(trigger, {**params, ERROR_KEY: {**record, "status": failure.status}}):
            self._emit(events.FailureHandled(self._active, str(failure), trigger))
        return move
