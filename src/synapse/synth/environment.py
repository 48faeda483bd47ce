"""A trigger's access to the rest of Synapse: models, the gate, the agent and durable steps."""

from __future__ import annotations

import asyncio
import warnings
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from synapse.core import Context
from synapse.core.events import Note
from synapse.core.usage import Budget
from synapse.synth.errors import InputWarning
from synapse.synth.memory import plain

if TYPE_CHECKING:
    from synapse.app import Synapse


class TriggerEnvironment:
    """Connects one trigger to a run. In a script, the run begins only when an output first needs it."""

    def __init__(
        self,
        connect: Callable[[], Awaitable[tuple[Synapse, Context]]],
        within: Context | None,
        max_model_calls: int,
    ) -> None:
        self._connect = connect
        self._max_model_calls = max_model_calls
        self._connected: tuple[Synapse, Context] | None = None
        self._connecting = asyncio.Lock()
        #: The run that fired the trigger. None in a script.
        self.within = within
        self.durable = within is not None and within.steps.durable
        #: The transitions tried so far, including those of the synths that were called.
        self.transitions = 0

    async def open(self) -> tuple[Synapse, Context]:
        """Return the application, and the trigger's context. Its budget covers the whole `after` chain."""
        async with self._connecting:
            if self._connected is None:
                synapse, context = await self._connect()
                budget = Budget(self._max_model_calls, parent=context.budget, setting="max_model_calls")
                self._connected = synapse, replace(context, budget=budget)
        return self._connected

    async def step(self, name: str, work: Callable[[], Awaitable[Any]]) -> Any:
        """Do `work` once, however often the run resumes. `name` is unique within the trigger."""
        if not self.durable:
            return await work()

        async def recorded() -> Any:
            return plain(await work())

        assert self.within
        return await self.within.step(name, recorded)

    def warn(self, message: str) -> None:
        """Report a warning as a note of the run, or in a script as an `InputWarning`."""
        if self.within:
            self.within.emit(Note(text=self.within.gate.secrets.mask(message)))
        else:
            warnings.warn(message, InputWarning, stacklevel=1)
