"""`synapse.synths`: the configured synths, and triggers on stored instances."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from synapse import errors
from synapse.core import LOCAL, Caller, Context, RunRequest
from synapse.core.run import HandlerResult
from synapse.core.threads import in_thread
from synapse.synth import inputs
from synapse.synth.errors import TransitionError
from synapse.synth.guards import admit, available
from synapse.synth.history import Checkpoint
from synapse.synth.instance_run import InstanceRun, Planned, require_form
from synapse.synth.instances import Instance, Instances
from synapse.synth.machine import Synth
from synapse.synth.memory import as_json
from synapse.synth.registry import SynthConfig, load_entry, load_source, read_definition_text, role_of

if TYPE_CHECKING:
    from synapse.app import Synapse

#: The `RunRequest.strategy` of a trigger.
STRATEGY = "synth"


class Synths:
    """Creates instances and fires their triggers. `trigger_run` makes a run, which any runner can carry out."""

    def __init__(self, host: Synapse) -> None:
        self._host = host
        self._entries = host.settings.table("synths")
        self._loaded: dict[str, SynthConfig] = {}
        self._loading = asyncio.Lock()
        self._stack = contextlib.AsyncExitStack()
        self.instances = Instances(host.writer)

    async def close(self) -> None:
        """Close the connections to the synths' services."""
        await self._stack.aclose()

    def names(self, caller: Caller = LOCAL) -> list[str]:
        """Return the configured synths that the caller may use."""
        entries = self._entries.items()
        return [name for name, entry in entries if entry.value is not False and caller.has(role_of(entry))]

    async def get(self, name: str, caller: Caller = LOCAL) -> SynthConfig:
        """Return a synth, read from its files on first use. An admin also gets those that were run from a file."""
        if name in (names := self.names(caller)):
            return await self._cached(name, load_entry, name, self._entries[name], self._host.settings)
        if caller.has("admin") and (source := (await self.instances.sources(name)).get(name)):
            return await self.from_source(name, source)
        hint = f"Use one of: {', '.join(names)}." if names else 'Name it under "synths" in the config.'
        raise errors.NotFound(f"There is no synth named {name[:100]}. {hint}")

    async def from_source(self, name: str, source: Mapping[str, Any], text: str | None = None) -> SynthConfig:
        """Return a synth that no config names. Its file is read again each time, unless `text` stands in for it."""
        if text is None:
            text = await in_thread(read_definition_text, source)
        key = as_json([name, source, text])
        return await self._cached(key, load_source, name, source, self._host.settings, text)

    async def _cached(self, key: str, load: Any, *arguments: Any) -> SynthConfig:
        if key not in self._loaded:
            async with self._loading:
                if key not in self._loaded:
                    loaded = await in_thread(load, *arguments)
                    await self._stack.enter_async_context(loaded.clients)
                    self._loaded[key] = loaded
        return self._loaded[key]

    async def config_of(self, instance: Instance, caller: Caller = LOCAL) -> SynthConfig:
        """Return the synth that an instance runs."""
        if instance.source is None:
            return await self.get(instance.synth, caller)
        if not caller.has("admin"):
            raise errors.NotFound(f"There is no instance {instance.id} of yours.")
        return await self.from_source(instance.synth, instance.source)

    async def create(
        self, synth: str | SynthConfig, memory: Mapping[str, Any] | None = None, caller: Caller = LOCAL
    ) -> Instance:
        """Store a new instance in the initial state. Only an admin may give it `memory`."""
        config = await self.get(synth, caller) if isinstance(synth, str) else synth
        if memory and not caller.has("admin"):
            raise errors.Denied("Only an admin may give an instance memory.")
        definition = config.definition
        start = {**definition.initial_memory, **inputs.typed(memory or {}, definition.transitions)}
        return await self.instances.create(
            config.name, caller, definition.initial_state, start, config.source
        )

    async def history(
        self, instance: Instance, limit: int = 100, before: int | None = None
    ) -> list[Checkpoint]:
        """Return the last checkpoints below version `before`, oldest first, with secrets masked."""
        found = await self.instances.history(instance.id, limit, before)
        mask = self._host.secrets.mask
        return await in_thread(lambda: [replace(each, memory=mask(each.memory)) for each in found])

    async def fork(
        self,
        instance: Instance,
        version: int | None = None,
        memory: Mapping[str, Any] | None = None,
        caller: Caller = LOCAL,
    ) -> Instance:
        """Store a new instance with another's history up to a version, and `memory` laid over that version's.

        It takes an admin, because a fork can go on a second time from just after an approval.
        """
        if not caller.has("admin"):
            raise errors.Denied("Only an admin may fork an instance.")
        definition = (await self.config_of(instance, caller)).definition
        edits = inputs.checked_edits(definition, instance.memory, memory or {})
        version = instance.version if version is None else version
        return await self.instances.fork(instance, version, edits, caller)

    async def describe(self, instance: Instance) -> dict[str, Any]:
        """Return an instance as JSON, with what its state shows and the transitions to offer."""
        state = (await self.config_of(instance)).definition.states.get(instance.state)
        leaving = await available(state, instance.memory) if state else []
        return {
            **instance.summary(),
            "memory": self._host.secrets.mask(instance.memory),
            "interface": state.interface if state else [],
            "transitions": [each.to_json() for each in leaving],
        }

    async def trigger_run(
        self,
        instance: Instance,
        trigger: str,
        params: Mapping[str, Any] | None = None,
        caller: Caller = LOCAL,
    ) -> RunRequest:
        """Make the run that fires a trigger. On an idle instance, one that cannot be taken is refused here."""
        params = dict(params or {})
        if instance.run_id is None:
            synth = self.machine(await self.config_of(instance, caller), instance, caller)
            require_form(synth, trigger, params, caller)
            await admit(synth, trigger, params, lambda _warning: None)
        return _request(instance, trigger, caller, trigger=trigger, params=params)

    def plan_run(
        self, instance: Instance, planned: Sequence[Planned], answered: Sequence[str] = ()
    ) -> RunRequest:
        """Make an admin's run that fires several triggers in turn, or with none walks as far as one leads.

        It asks for any input that is missing. The `answered` keys of memory fill the forms.
        """
        title = ", ".join(name for name, _ in planned) or "run"
        return _request(instance, title, LOCAL, plan=planned, answered=answered)

    async def answer(self, context: Context) -> HandlerResult:
        """Carry out a run. Its answer is JSON: the new `state`, and the `outputs`."""
        asked = json.loads(context.run.context)
        async with self._holding(context, asked["instance"]) as run:
            if "plan" in asked:
                fired = await run.follow(asked["plan"], asked["answered"])
            else:
                fired = await run.fire(asked["trigger"], asked["params"])
        text = json.dumps(fired, ensure_ascii=False)
        return HandlerResult(text, source="model" if context.budget.model_calls else "function")

    async def fire(
        self, context: Context, instance_id: str, trigger: str, params: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Fire a trigger as part of a run, once no other is under way on the instance."""
        async with self._holding(context, instance_id) as run:
            return await run.fire(trigger, params)

    @contextlib.asynccontextmanager
    async def _holding(self, context: Context, instance_id: str) -> AsyncIterator[InstanceRun]:
        """Hold an instance until the run ends. A durable run keeps it while it waits or is interrupted."""

        async def hold() -> dict[str, Any]:
            return vars(await self.instances.hold(instance_id, context))

        async def read_file() -> str:
            return await in_thread(read_definition_text, start.source or {})

        keep = False
        try:
            start = Instance(**await context.step("hold", hold))
            if start.source and context.caller.has("admin"):
                # A resumed run keeps the definition that it began with, even if the file has been edited.
                text = await context.step("definition", read_file)
                config = await self.from_source(start.synth, start.source, text)
            else:
                config = await self.config_of(start, context.caller)
            stored = start.version
            if context.steps.durable:
                await self._host.writer.flush()
                stored = (await self.instances.get(start.id, context.caller)).version
            yield InstanceRun(
                self.instances, self.machine(config, start, context.caller), context, start, stored
            )
        except (errors.ApprovalPending, errors.StoreError, asyncio.CancelledError):
            keep = context.steps.durable
            raise
        finally:
            if not keep:
                self.instances.release(instance_id, context)

    def machine(self, config: SynthConfig, instance: Instance, caller: Caller = LOCAL) -> Synth:
        """Make a `Synth` with an instance's state and memory."""
        if instance.state not in config.definition.states:
            raise TransitionError(
                f"This instance is in {instance.state}, which {instance.synth} no longer has."
            )
        synth = Synth(
            config.definition,
            instance.memory,
            config.tools,
            store=config.store,
            user_defined_functions=config.udfs,
            user=caller,
            session_id=instance.id,
            host=self._host,
            name=instance.synth,
            state=instance.state,
            **config.options,
        )
        synth.clients, synth.preflight = config.clients, config.preflight
        return synth


def _request(instance: Instance, title: str, caller: Caller, /, **asked: Any) -> RunRequest:
    return RunRequest(
        f"{instance.synth}: {title[:200]}",
        caller,
        session_id=f"synth-{instance.id}",
        context=as_json({"instance": instance.id, **asked}),
        strategy=STRATEGY,
        shared_session=True,
    )
