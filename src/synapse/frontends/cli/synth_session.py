"""`synapse synth run`: one instance, driven from flags or the terminal."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from synapse.core import Event, RunRequest, events
from synapse.errors import RunStopped
from synapse.frontends.cli import prompts
from synapse.frontends.cli.options import print_json
from synapse.frontends.cli.renderer import Renderer, markdown
from synapse.frontends.cli.synth_forms import ask_input, ask_trigger, entry
from synapse.frontends.cli.terminal import can_ask, note, printable
from synapse.synth import Synth, TransitionError
from synapse.synth.definition import State, Transition
from synapse.synth.events import JqResult, MemorySet, ReplyChunk, TransitionCompleted, TransitionEvent
from synapse.synth.interpreter import available
from synapse.synth.memory import as_json

if TYPE_CHECKING:
    from synapse.app import Synapse

_EXIT_CODES = {"done": 0, "error": 1, "incomplete": 2}


class SynthSession:
    """`inputs` answer the questions of whichever transitions declare them; the rest start in memory."""

    def __init__(
        self, synapse: Synapse, synth: Synth, inputs: dict[str, Any], *, as_json: bool, as_events: bool
    ) -> None:
        self._synapse, self._synth, self._inputs = synapse, synth, inputs
        self._as_json, self._as_events = as_json, as_events
        self._quiet = as_json or as_events
        self._view = Renderer(verbose=synapse.settings.agent.verbose, quiet=self._quiet)
        self._outputs: dict[str, Any] = {}
        self._visited = {synth.state}
        self._status, self._error = "done", ""
        synth.memory.update(inputs)

    async def run(self, planned: Sequence[tuple[str, dict[str, Any]]]) -> int:
        """Fires the planned triggers, else those that the user or the inputs lead to. Gives the exit code."""
        if prompts.someone_is_there():
            self._synapse.models.confirm_download = prompts.agree
        prompts.on_question.append(self._view.clear)
        async with self._synapse, self._synth:
            if not planned and can_ask() and not self._quiet:
                await self._converse()
                return _EXIT_CODES[self._status]
            for trigger, params in planned:
                if not await self._fire(trigger, params):
                    break
            if not planned:
                await self._walk()
        self._report()
        return _EXIT_CODES[self._status]

    async def _converse(self) -> None:
        synth = self._synth
        self._show()
        while leaving := await available(self._state, synth.memory, self._inputs):
            if (trigger := await ask_trigger(synth.state, leaving)) is None:
                return
            asked = [item for item in self._state.asked(trigger) if item.key not in self._inputs]
            params = {item.key: await ask_input(item, synth.memory) for item in asked}
            if await self._fire(trigger, params):
                self._show()
        note(f"[{synth.state}] Nothing leaves this state.")

    @property
    def _state(self) -> State:
        return self._synth.definition.states[self._synth.state]

    async def _walk(self) -> None:
        """Goes on while there is one clear way to a state not yet seen, and the inputs for it are there."""
        synth, moved = self._synth, False
        while onward := await self._onward(moved):
            if len(names := list(dict.fromkeys(transition.trigger for transition in onward))) > 1:
                return self._stop(f"Stopped in {synth.state}. Choose with --trigger: {', '.join(names)}.")
            if missing := self._missing(names[0]):
                return self._stop(
                    f"Stopped in {synth.state}: {names[0]} needs {', '.join(missing)} in --inputs."
                )
            if not await self._fire(names[0], {}):
                return None
            moved = True
        return None

    async def _onward(self, moved: bool) -> list[Transition]:
        leaving = await available(self._state, self._synth.memory, self._inputs)
        fresh = [t for t in leaving if t.dest not in self._visited]
        onward = fresh if fresh or moved else leaving
        return [t for t in onward if t.default] or onward

    def _missing(self, trigger: str) -> list[str]:
        return [item.key for item in self._state.asked(trigger) if self._synth.memory.get(item.key) is None]

    def _stop(self, reason: str, status: str = "incomplete") -> None:
        self._status, self._error = status, self._synapse.secrets.mask(reason)
        print(f"synapse: {printable(self._error)}", file=sys.stderr, flush=True)

    async def _fire(self, trigger: str, params: dict[str, Any]) -> bool:
        synth = self._synth
        # Memory already has the inputs, but an output may have overwritten one since.
        asked = {item.key for item in self._state.asked(trigger)}
        params = {**{key: value for key, value in self._inputs.items() if key in asked}, **params}
        run = RunRequest(f"{synth.name}: {trigger}", session_id=synth.session_id)
        self._status, self._error, self._outputs = "done", "", {}
        try:
            async with self._synapse.runner.open(run, self._progress) as active:
                outputs = await synth.fire(trigger, params, emit=self._event, context=active.context)
                active.answer_with(as_json({"state": synth.state, "outputs": outputs}))
        except TransitionError as error:
            self._view.clear()
            self._stop(str(error), "incomplete" if isinstance(error.__cause__, RunStopped) else "error")
        return self._status == "done"

    def _progress(self, event: Event) -> None:
        if not isinstance(event, events.ModelReplied | events.RunStarted | events.Result):
            self._view.show(event)

    def _event(self, event: TransitionEvent) -> None:
        if self._as_events:
            print_json(self._synapse.gate.redacted_json(event.to_list()))
        if isinstance(event, ReplyChunk):
            self._view.show(events.Text(text=event.text))
            return
        if not isinstance(event, JqResult):
            self._view.clear()
        if isinstance(event, MemorySet):
            self._outputs[event.key] = event.value
        elif isinstance(event, TransitionCompleted):
            self._visited.add(self._synth.state)
            if not self._quiet:
                note(f"{event.trigger} -> {self._synth.state}")

    def _report(self) -> None:
        synth = self._synth
        if self._as_json:
            ending = {"status": self._status, "state": synth.state, "error": self._error or None}
            print_json(
                self._synapse.gate.redacted_json({**ending, "outputs": self._outputs, "memory": synth.memory})
            )
        elif not self._quiet and self._status != "error":
            self._show()

    def _show(self) -> None:
        """The state's interface. Where that has nothing, what the last trigger wrote."""
        synth = self._synth
        parts = [
            _text(synth.memory[shown.key], shown.componentName, shown.ui_params)
            for shown in self._state.interface
            if synth.memory.get(shown.key) is not None
        ]
        parts = parts or [f"{key}: {_text(value, '', {})}" for key, value in self._outputs.items()]
        if not (text := self._synapse.secrets.mask("\n\n".join(parts))):
            return
        if sys.stdout.isatty():
            import rich

            rich.get_console().print(markdown(text))
        else:
            print(text.encode(errors="replace").decode(), flush=True)


def _text(value: Any, component: str, params: dict[str, Any]) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict) and "file_name" in value and "url" in value:
        return str(value["url"])
    if component == "DefinitionList" and isinstance(value, list):
        return "\n".join(f"- {entry(item, params)}" for item in value)
    return json.dumps(value, ensure_ascii=False, default=str)
