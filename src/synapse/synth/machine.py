"""`Synth`: a definition, a state and a memory."""

from __future__ import annotations

import asyncio
import contextlib
import copy
import os
from collections.abc import AsyncIterator, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from synapse.core import LOCAL, Approve, Caller, Context, RunRequest
from synapse.core.run import new_id
from synapse.errors import ConfigError, RequestError
from synapse.synth.clients import ClientPool
from synapse.synth.definition import Definition, Transition
from synapse.synth.environment import TriggerEnvironment
from synapse.synth.errors import OutputError, TransitionFailed
from synapse.synth.events import Emit
from synapse.synth.guards import available
from synapse.synth.interpreter import Commit, TransitionRunner
from synapse.synth.memory import as_json, copied
from synapse.synth.object_store import ObjectStore
from synapse.synth.parser import load_definition
from synapse.synth.preflight import Preflight
from synapse.synth.rag import RAG
from synapse.synth.templates import template
from synapse.synth.tools import Tool
from synapse.synth.user_defined_functions import Udf
from synapse.synth.yaml_source import Config

if TYPE_CHECKING:
    from synapse.app import Synapse
    from synapse.runs.runner import ActiveRun

MAX_TRANSITIONS = 10_000
MAX_MODEL_CALLS = 1_000


class Synth:
    """A state machine whose transitions run templates, models, tools and the agent.

    `config` is a dict, or a YAML or JSON file. `host` is an open `Synapse`; without one, a trigger that needs
    a model or a tool opens its own from the environment, and `async with synth` keeps that open. `approve`
    decides approvals. `model_config` beats all of the definition's model settings. The two limits count one
    trigger with all that `after` leads on to.
    """

    def __init__(
        self,
        config: Config | Definition,
        memory: Mapping[str, Any] | None = None,
        tools: Iterable[Tool] | None = None,
        rag_runner: RAG | None = None,
        store: ObjectStore | str | os.PathLike[str] | None = None,
        user_defined_functions: Mapping[str, Udf] | None = None,
        *,
        user: str | Caller | None = None,
        session_id: str | None = None,
        postprocess_functions: Iterable[Udf] | None = None,
        model_config: Mapping[str, Any] | None = None,
        strict: bool = False,
        host: Synapse | None = None,
        approve: Approve | None = None,
        name: str | None = None,
        state: str | None = None,
        max_transitions: int = MAX_TRANSITIONS,
        max_model_calls: int = MAX_MODEL_CALLS,
    ) -> None:
        self.definition = (
            config if isinstance(config, Definition) else _compiled(load_definition(config, model_config))
        )
        self.name = name or (Path(config).stem if isinstance(config, str | os.PathLike) else "synth")
        self.state = state or self.definition.initial_state
        if self.state not in self.definition.states:
            raise ConfigError(f"Synth {self.name} has no state named {self.state}.")
        self.memory: dict[str, Any] = copied({**self.definition.initial_memory, **(memory or {})})
        if isinstance(tools, Mapping) and tools:
            raise ConfigError("tools must be a list, such as [Tool(name, api_endpoint, api_spec)].")
        self.tools = {tool.name: tool for tool in tools or ()}
        self.rag_runner = rag_runner
        self.user_defined_functions = dict(user_defined_functions or {})
        self.postprocess_functions = list(postprocess_functions or ())
        self.user = user
        self.session_id = str(session_id or new_id())
        self.strict = strict
        self.max_transitions = max_transitions
        self.max_model_calls = max_model_calls
        #: The states that it has been in.
        self.visited = {self.state}
        self.clients = ClientPool()
        self.preflight = Preflight()
        self._store = ObjectStore(store) if isinstance(store, str | os.PathLike) else store
        self._host = host
        self._approve = approve
        self._turn: tuple[asyncio.AbstractEventLoop, asyncio.Lock] | None = None

    @property
    def store(self) -> ObjectStore:
        """The files that tools have returned."""
        self._store = self._store or ObjectStore()
        return self._store

    def current_state(self) -> str:
        """Return the name of the current state."""
        return self.state

    def interfaces_for_available_triggers(self, state: str | None = None) -> list[Transition]:
        """Return the transitions that leave the current state, or another."""
        return list(self.definition.states[state or self.state].leaving)

    async def offered(self, memory: Mapping[str, Any]) -> set[str]:
        """Return the triggers that no guard rules out, whatever their forms are filled with."""
        answered = [key for key, value in memory.items() if value is not None]
        state = self.definition.states[self.state]
        return {each.trigger for each in await available(state, memory, answered)} | state.recoveries

    async def trigger(self, name: str, params: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Fire a trigger, and return its transition's outputs by key.

        Raise `TransitionError` if it does not leave this state, and `TransitionFailed` if an output fails.
        """
        return await self.fire(name, params)

    async def streaming_trigger(
        self, name: str, params: Mapping[str, Any] | None = None
    ) -> AsyncIterator[list[Any]]:
        """Fire a trigger, and yield its events. A failure ends with `FAILED`. Leaving early undoes it."""
        queue: asyncio.Queue[list[Any] | None] = asyncio.Queue()
        task = asyncio.create_task(
            self.fire(name, params, emit=lambda event: queue.put_nowait(event.to_list()))
        )
        task.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while event := await queue.get():
                yield event
            with contextlib.suppress(TransitionFailed):
                await task
        finally:
            if task.cancel():
                await asyncio.wait([task])
            if not task.cancelled():
                task.exception()  # Retrieved, so that asyncio logs no warning.

    async def fire(
        self,
        name: str,
        params: Mapping[str, Any] | None = None,
        *,
        emit: Emit = lambda _event: None,
        context: Context | None = None,
        commit: Commit | None = None,
        ask: bool = False,
    ) -> dict[str, Any]:
        """Fire a trigger for a frontend, with each event given to `emit`, and as part of a run's `context`.

        With `ask`, the run asks for the inputs of the trigger's form that have no value.
        """
        if params is not None and not isinstance(params, Mapping):
            raise RequestError(f"params must map input keys to values; it is {type(params).__name__}.")

        active: ActiveRun | None = None

        async def connect() -> tuple[Synapse, Context]:
            nonlocal active
            host = self._host or await self.clients.host()
            if context:
                return host, context
            run = RunRequest(f"{self.name}: {name}", self._caller(), session_id=self.session_id)
            active = await own_run.enter_async_context(
                host.runner.open(run, approve=self._approve or host.approve)
            )
            return host, active.context

        async with self._lock(), self.clients, contextlib.AsyncExitStack() as own_run:
            environment = TriggerEnvironment(connect, context, self.max_model_calls)
            outputs = await self.runner(environment, emit, commit).run(
                name, copied(dict(params or {})), ask=ask
            )
            if active:
                active.answer_with(as_json({"state": self.state, "outputs": outputs}))
            return outputs

    def runner(
        self, environment: TriggerEnvironment, emit: Emit, commit: Commit | None = None, prefix: str = ""
    ) -> TransitionRunner:
        """Make the interpreter of one trigger."""
        return TransitionRunner(self, environment, emit, commit, prefix)

    def subordinate(self, definition: Definition, file: str) -> Synth:
        """Make a new instance of a synth that this one calls. It shares the services, functions and store."""
        called = copy.copy(self)
        called.definition, called.name, called._store = definition, Path(file).stem, self.store
        called.state, called.visited = definition.initial_state, {definition.initial_state}
        called.memory, called.postprocess_functions = copied(dict(definition.initial_memory)), []
        return called

    def _caller(self) -> Caller:
        """Return the run's caller. A name alone only labels the audit log, and has an admin's rights."""
        if isinstance(self.user, Caller):
            return self.user
        return Caller(str(self.user), "admin") if self.user else LOCAL

    def _lock(self) -> asyncio.Lock:
        loop = asyncio.get_running_loop()
        if self._turn is None or self._turn[0] is not loop:
            self._turn = (loop, asyncio.Lock())
        return self._turn[1]

    async def __aenter__(self) -> Self:
        await self.clients.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.clients.__aexit__()

    def __repr__(self) -> str:
        return f"Synth({self.name!r}, state={self.state!r})"


def _compiled(definition: Definition) -> Definition:
    """Compile the templates before the first trigger. A faulty template fails only the transition that uses it."""
    for transition in definition.transitions:
        for output in transition.outputs:
            with contextlib.suppress(OutputError):
                if output.operation in ("jinja", "prompt", "rag", "agent"):
                    template(output.argument)
    return definition
