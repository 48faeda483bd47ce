"""`synapse.synths`: the configured synths, and triggers on their stored instances."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from synapse import errors
from synapse.core import LOCAL, Caller, Context, RunRequest
from synapse.core.run import HandlerResult, new_id
from synapse.core.threads import in_thread
from synapse.synth.clients import ClientPool
from synapse.synth.errors import TransitionError
from synapse.synth.events import TransitionCompleted, TransitionEvent, run_event
from synapse.synth.instances import Instance, Instances
from synapse.synth.interpreter import available, choose
from synapse.synth.machine import Synth
from synapse.synth.memory import as_json, plain
from synapse.synth.registry import SynthConfig, load_entry, role_of

if TYPE_CHECKING:
    from synapse.app import Synapse

#: The `RunRequest.strategy` of a trigger.
STRATEGY = "synth"


class Synths:
    """A trigger is a run: `trigger_run` makes one, and `Synapse.execute` or the server carries it out."""

    def __init__(self, host: Synapse) -> None:
        self._host = host
        self._entries = host.settings.table("synths")
        self._loaded: dict[str, SynthConfig] = {}
        self._leases: dict[str, ClientPool] = {}
        self._loading = asyncio.Lock()
        self._stack = contextlib.AsyncExitStack()
        self.instances = Instances(host.writer)

    async def close(self) -> None:
        """Closes the connections to the synths' services."""
        await self._stack.aclose()

    def names(self, caller: Caller = LOCAL) -> list[str]:
        """The synths that the caller may use."""
        entries = self._entries.items()
        return [name for name, entry in entries if entry.value is not False and caller.has(role_of(entry))]

    async def get(self, name: str, caller: Caller = LOCAL) -> SynthConfig:
        """A synth, read from its files on first use."""
        if name not in (names := self.names(caller)):
            hint = f"Use one of: {', '.join(names)}." if names else 'Name it under "synths" in the config.'
            raise errors.NotFound(f"There is no synth named {name[:100]}. {hint}")
        if name not in self._loaded:
            async with self._loading:
                if name not in self._loaded:
                    loaded = await in_thread(load_entry, name, self._entries[name], self._host.settings)
                    self._leases[name] = lease = ClientPool()
                    await self._stack.enter_async_context(lease)
                    self._loaded[name] = loaded
        return self._loaded[name]

    async def create(
        self, name: str, memory: Mapping[str, Any] | None = None, caller: Caller = LOCAL
    ) -> Instance:
        """Stores a new instance in the initial state. Only an admin may give it `memory`."""
        definition = (await self.get(name, caller)).definition
        if memory and not caller.has("admin"):
            raise errors.Denied("Only an admin may give an instance memory.")
        start = {**definition.initial_memory, **(memory or {})}
        await self.instances.create(instance_id := new_id(), name, caller, definition.initial_state, start)
        return await self.instances.get(instance_id, caller)

    async def describe(self, instance: Instance) -> dict[str, Any]:
        """An instance as JSON, with what its state shows and the transitions that could be taken from it."""
        state = (await self.get(instance.synth)).definition.states.get(instance.state)
        leaving = await available(state, instance.memory) if state else []
        shown = {
            "interface": state.interface if state else [],
            "transitions": [each.to_json() for each in leaving],
        }
        return {**vars(instance), "memory": self._host.secrets.mask(instance.memory), **shown}

    async def trigger_run(
        self,
        instance: Instance,
        trigger: str,
        params: Mapping[str, Any] | None = None,
        caller: Caller = LOCAL,
    ) -> RunRequest:
        """The run that fires a trigger. On an idle instance, one that cannot be taken is refused here."""
        params = dict(params or {})
        if instance.run_id is None:
            await _admit(await self._synth(instance, caller), trigger, params, caller)
        return RunRequest(
            f"{instance.synth}: {trigger[:200]}",
            caller,
            session_id=f"synth-{instance.id}",
            context=as_json({"instance": instance.id, "trigger": trigger, "params": params}),
            strategy=STRATEGY,
            shared_session=True,
        )

    async def answer(self, context: Context) -> HandlerResult:
        """Carries out a `trigger_run`. Its answer is JSON: the new `state`, and the transition's `outputs`."""
        asked = json.loads(context.run.context)
        fired = await self.fire(context, asked["instance"], asked["trigger"], asked["params"])
        text = json.dumps(fired, ensure_ascii=False)
        return HandlerResult(text, source="model" if context.budget.model_calls else "function")

    async def fire(
        self, context: Context, instance_id: str, trigger: str, params: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Fires a trigger as part of a run, once no other is under way on the instance.

        A run that resumes goes through its finished transitions again from their recorded steps, in silence.
        """

        async def hold() -> dict[str, Any]:
            return vars(await self.instances.hold(instance_id, context))

        keep = False
        try:
            start = Instance(**await context.step("hold", hold))
            return await self._fire(context, start, trigger, params)
        except (errors.ApprovalPending, errors.StoreError, asyncio.CancelledError):
            keep = context.steps.durable
            raise
        finally:
            if not keep:
                self.instances.release(instance_id, context)

    async def _fire(
        self, context: Context, start: Instance, trigger: str, params: Mapping[str, Any]
    ) -> dict[str, Any]:
        synth = await self._synth(start, context.caller)
        await _admit(synth, trigger, params, context.caller)
        version = stored = start.version
        if context.steps.durable:
            await self._host.writer.flush()
            stored = (await self.instances.get(start.id, context.caller)).version

        def emit(event: TransitionEvent) -> None:
            # The event that ends a transition comes after its commit.
            if version - isinstance(event, TransitionCompleted) >= stored:
                context.emit(run_event(event, context.gate.redacted_json))

        async def commit(state: str) -> None:
            nonlocal version
            if version >= stored:
                await self.instances.save(start.id, context, state, synth.memory, version + 1)
            version += 1

        outputs = await synth.fire(trigger, params, emit=emit, context=context, commit=commit)
        return {"state": synth.state, "outputs": plain(outputs)}

    async def _synth(self, instance: Instance, caller: Caller) -> Synth:
        configured = await self.get(instance.synth, caller)
        if instance.state not in configured.definition.states:
            raise TransitionError(
                f"This instance is in {instance.state}, which {instance.synth} no longer has."
            )
        synth = Synth(
            configured.definition,
            instance.memory,
            configured.tools,
            store=configured.store,
            user_defined_functions=configured.udfs,
            user=caller,
            session_id=instance.id,
            host=self._host,
            name=instance.synth,
            state=instance.state,
            **configured.options,
        )
        synth.lease = self._leases[instance.synth]
        return synth


async def _admit(synth: Synth, trigger: str, params: Mapping[str, Any], caller: Caller) -> None:
    """Below admin, a caller fills in the form and no more: other keys may be what a guard relies on."""
    await choose(synth, trigger, params)
    asked = [item.key for item in synth.definition.states[synth.state].asked(trigger)]
    if not caller.has("admin") and (others := [key for key in params if key not in asked]):
        allowed = f"It takes: {', '.join(asked)}." if asked else "It takes none."
        raise errors.Denied(f"Only an admin may set {others[0][:100]} in {trigger}. {allowed}")
