"""`StoredSynth`: a synth's instance in the store, driven from this process."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from synapse.app import Synapse
from synapse.core import LOCAL, Approval, Result
from synapse.runs.recorder import Listener
from synapse.server.local_worker import LocalWorker
from synapse.synth import inputs as input_checks
from synapse.synth.errors import InputWarning, InstanceBusy
from synapse.synth.history import Checkpoint
from synapse.synth.instance_run import Planned
from synapse.synth.instances import Instance
from synapse.synth.registry import source_of


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=1)


class StoredSynth:
    """An instance whose runs wait in the store for approvals and inputs, and survive a crash, with no server.

    Get one from `create` or `open`. Each method that runs it returns the run's result, whose `status` is
    "waiting" if it has paused. `state` and `memory` are as of the last such call.
    """

    def __init__(self, synapse: Synapse, instance: Instance) -> None:
        self._synapse, self._synths = synapse, synapse.synths
        self._worker = LocalWorker(synapse)
        #: The inputs that it was created with, which are not asked for.
        self.answered: list[str] = []
        self.instance = instance
        #: Called with each event of its runs.
        self.listener: Listener | None = None
        #: As for `LocalWorker.start`.
        self.launch: Mapping[str, Any] | None = None

    @classmethod
    async def create(
        cls,
        synapse: Synapse,
        synth: str | os.PathLike[str],
        inputs: Mapping[str, Any] | None = None,
        *,
        on_warning: Callable[[str], None] = _warn,
        **entry: Any,
    ) -> StoredSynth:
        """Store a new instance of a file or a configured synth. `entry` takes the keys of a config entry."""
        synths = synapse.synths
        if (source := source_of(synth, entry, synapse.settings)) is None:
            config = await synths.get(str(synth))
        else:
            config = await synths.from_source(Path(synth).stem, source)
        machine = synths.machine(config, Instance.unsaved(config.name, config.definition.initial_state))
        input_checks.check_names(machine, inputs or {}, config.definition.transitions, on_warning)
        created = cls(synapse, await synths.create(config, inputs))
        created.answered = list(inputs or ())
        return created

    @classmethod
    async def open(cls, synapse: Synapse, instance_id: str) -> StoredSynth:
        """Open an instance that any process stored."""
        return cls(synapse, await synapse.synths.instances.get(instance_id, LOCAL))

    @property
    def id(self) -> str:
        return self.instance.id

    @property
    def state(self) -> str:
        return self.instance.state

    @property
    def memory(self) -> dict[str, Any]:
        return self.instance.memory

    async def trigger(self, name: str, params: Mapping[str, Any] | None = None) -> Result:
        """Fire one trigger."""
        return await self.run([(name, params or {})])

    async def run(self, triggers: Sequence[Planned] = ()) -> Result:
        """Fire each trigger in turn. With none, go on for as long as exactly one leads to a new state."""
        await self._refresh()
        if self.instance.run_id:
            raise InstanceBusy(
                f"Instance {self.id} has the unfinished run {self.instance.run_id}. Resume it first."
            )
        request = self._synths.plan_run(self.instance, triggers, self.answered)
        result = await self._worker.start(request, self.listener, self.launch)
        await self._refresh()
        return result

    async def resume(self) -> Result:
        """Go on with the run that waited or was interrupted. If there is none, go on as `run` does."""
        run_id = await self.unfinished_run()
        return await (self.finish(run_id) if run_id else self.run())

    async def finish(self, run_id: str) -> Result:
        """Go on with one of its runs until that ends or waits."""
        result = await self._worker.resume(run_id, self.listener)
        await self._refresh()
        return result

    async def unfinished_run(self) -> str | None:
        """Return the id of the run that waits, was interrupted or is under way."""
        await self._refresh()
        latest = await self._synapse.sessions.list_runs(1, session_id=f"synth-{self.id}")
        # A run that was killed early has not yet taken hold of the instance.
        unheld = (
            latest[0].id
            if latest and latest[0].status == "running" and await self._worker.find(latest[0].id)
            else None
        )
        return self.instance.run_id or unheld

    async def pending(self) -> list[Approval]:
        """Return the approvals and questions that it waits for."""
        run_id = await self.unfinished_run()
        return await self._worker.runtime.approvals.pending(run_id=run_id) if run_id else []

    async def decide(self, approval_id: str, approve: bool, edits: Mapping[str, Any] | None = None) -> Result:
        """Approve or decline, with any arguments changed, and go on."""
        decided = await self._worker.runtime.approvals.decide(approval_id, approve, LOCAL, edits)
        return await self.finish(decided.run_id)

    async def answer(self, question_id: str, text: str) -> Result:
        """Give the input that a question asks for, and go on."""
        answered = await self._worker.runtime.approvals.answer(question_id, text, LOCAL)
        return await self.finish(answered.run_id)

    async def history(self, limit: int = 100, before: int | None = None) -> list[Checkpoint]:
        """Return the last checkpoints below version `before`, oldest first."""
        return await self._synths.history(self.instance, limit, before)

    async def fork(self, version: int | None = None, memory: Mapping[str, Any] | None = None) -> StoredSynth:
        """Store a new instance as this one was at a version, with `memory` laid over its own."""
        await self._refresh()
        return StoredSynth(self._synapse, await self._synths.fork(self.instance, version, memory))

    async def _refresh(self) -> None:
        self.instance = await self._synths.instances.get(self.id, LOCAL)
