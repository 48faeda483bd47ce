"""Drive a stored instance from flags or the terminal, for `synapse synth run` and `resume`."""

from __future__ import annotations

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synapse.core import Event, Result, events
from synapse.frontends.cli import prompts
from synapse.frontends.cli.options import open_synapse, print_json
from synapse.frontends.cli.renderer import Renderer, exit_code, markdown
from synapse.frontends.cli.synth_forms import ask_input, ask_trigger
from synapse.frontends.cli.terminal import can_ask, note, printable
from synapse.server.local_worker import LocalWorker
from synapse.server.stored_synth import StoredSynth
from synapse.synth.definition import State
from synapse.synth.events import SynthText, YieldTasks
from synapse.synth.guards import available
from synapse.synth.inputs import label
from synapse.synth.instance_run import Planned

if TYPE_CHECKING:
    from synapse.app import Synapse


def launch_of(config: Path | None, cartridges: Sequence[str] | None) -> dict[str, Any]:
    """Return the flags that another process needs in order to resume this command's runs."""
    return {"config": config and str(config.resolve()), "cartridges": list(cartridges or ())}


def resume_instance(
    instance_id: str,
    planned: Sequence[Planned] = (),
    *,
    config: Path | None = None,
    cartridges: Sequence[str] | None = None,
    trust: bool = False,
    verbose: bool = False,
    yes: bool = False,
    as_json: bool = False,
    as_events: bool = False,
    decided: dict[str, Any] | None = None,
    run_id: str | None = None,
) -> int:
    """Go on with an instance, in the folder and with the flags that its unfinished run began with.

    With `run_id`, only finish that run. `decided` is the approval that was just decided, for `--json`.
    """

    async def unfinished() -> dict[str, Any]:
        async with open_synapse(config, trust=trust) as synapse:
            found = run_id or await (await StoredSynth.open(synapse, instance_id)).unfinished_run()
            job = await LocalWorker(synapse).find(found) if found else None
            return dict(job.data) if job else {}

    async def go_on(synapse: Synapse) -> int:
        async with synapse:
            stored = await StoredSynth.open(synapse, instance_id)
            stored.launch = launch_of(config, cartridges)
            session = SynthSession(synapse, stored, as_json=as_json, as_events=as_events, decided=decided)
            return await session.run(planned, run_id)

    began = asyncio.run(unfinished())
    launch = began.get("launch") or {}
    config = config.resolve() if config else launch.get("config") and Path(launch["config"])
    cartridges = list(dict.fromkeys([*launch.get("cartridges", ()), *(cartridges or ())]))
    os.chdir(began.get("cwd", "."))
    return asyncio.run(
        go_on(open_synapse(config, cartridges, trust, verbose, **prompts.terminal_options(yes)))
    )


class SynthSession:
    """Runs an instance, and shows its progress and result."""

    def __init__(
        self,
        synapse: Synapse,
        stored: StoredSynth,
        *,
        as_json: bool,
        as_events: bool,
        decided: dict[str, Any] | None = None,
    ) -> None:
        self._synapse, self._stored, self._decided = synapse, stored, decided
        self._as_json, self._as_events = as_json, as_events
        self._quiet = as_json or as_events
        self._view = Renderer(verbose=synapse.settings.agent.verbose, quiet=self._quiet)
        self._result = Result(status="done")
        self._completed = ""
        stored.listener = self._show_event

    async def run(self, planned: Sequence[Planned], run_id: str | None = None) -> int:
        """Finish any unfinished run, then fire the planned triggers, or those that the user or the inputs lead to.

        Return the exit code.
        """
        stored = self._stored
        if prompts.someone_is_there():
            self._synapse.models.confirm_download = prompts.agree
        prompts.on_question.append(self._view.clear)
        if unfinished := run_id or await stored.unfinished_run():
            await self._await(stored.finish(unfinished))
        if self._result.status == "done" and not run_id:
            if planned:
                await self._await(stored.run(planned))
            elif can_ask() and not self._quiet:
                await self._converse()
                return exit_code(self._result)
            elif not unfinished:
                await self._await(stored.run())
        elif planned:
            names = ", ".join(name for name, _ in planned)
            print(f"synapse: Did not fire {printable(names)}: the earlier run is not done.", file=sys.stderr)
        await self._report()
        return exit_code(self._result)

    async def _await(self, running: Awaitable[Result]) -> None:
        stored = self._stored
        try:
            self._result = result = await running
        except asyncio.CancelledError:
            note(f"Interrupted. Go on with `synapse synth resume {stored.id}`.")
            raise
        finally:
            self._view.clear()
            self._note_transition(stored.state)
        if result.status == "waiting":
            for asked in await stored.pending():
                command = f"answer {asked.id} VALUE" if asked.kind == "question" else f"approve {asked.id}"
                lines = [f"Waiting in {stored.state}: {asked}", asked.reason]
                lines.append(f"Go on with `synapse approvals {command}`. The instance is {stored.id}.")
                print(printable("\n".join(filter(None, lines))), file=sys.stderr, flush=True)
        elif result.error:
            print(f"synapse: {printable(result.error)}", file=sys.stderr, flush=True)
            if stored.instance.version:
                note(f"Instance {stored.id} is in {stored.state}. `synapse synth resume` goes on from there.")

    async def _state(self) -> State:
        stored = self._stored
        config = await self._synapse.synths.config_of(stored.instance)
        return config.definition.states.get(stored.state) or State(stored.state, [], ())

    async def _converse(self) -> None:
        stored = self._stored
        await self._show_state()
        while leaving := await available(state := await self._state(), stored.memory, stored.answered):
            if (trigger := await ask_trigger(stored.state, leaving)) is None:
                return
            asked = [item for item in state.asked(trigger) if item.key not in stored.answered]
            params = {item.key: await ask_input(item, stored.memory) for item in asked}
            await self._await(stored.trigger(trigger, params))
            if self._result.status == "waiting":
                return
            if self._result.status == "done":
                await self._show_state()
        note(f"[{stored.state}] Nothing leaves this state.")

    def _show_event(self, event: Event) -> None:
        if not isinstance(event, events.SynthEvent | SynthText):
            if not isinstance(event, events.ModelReplied | events.RunStarted | events.Result):
                self._view.show(event)
            return
        if self._as_events:
            print_json(event.event)
        kind, *fields = event.event
        if kind == YieldTasks.CHUNK:
            self._view.show(events.Text(text=fields[1]))
        elif kind != YieldTasks.JQ:
            self._view.clear()
        if kind == YieldTasks.TRANSITION_COMPLETED:
            self._completed = fields[0]
        elif kind == YieldTasks.MACHINE_UPDATE:
            self._note_transition(fields[2])
        elif kind == YieldTasks.RETRY:
            note(f"{fields[0]} failed, and is tried again in {fields[2]:g} s: {fields[3]}")
        elif kind == YieldTasks.FAILURE_HANDLED:
            note(f"{fields[0]} failed, so {fields[2]} follows: {fields[1]}")

    def _note_transition(self, state: str) -> None:
        """Print the transition that has just completed, now that the state which it reached is known."""
        if self._completed and not self._quiet:
            note(f"{self._completed} -> {state}")
        self._completed = ""

    @property
    def _outputs(self) -> dict[str, Any]:
        done = self._result.status == "done" and self._result.answer
        return dict(json.loads(self._result.answer)["outputs"]) if done else {}

    async def _report(self) -> None:
        stored, result = self._stored, self._result
        if self._as_json:
            pending = [asked.to_json() for asked in await stored.pending()]
            ending = {"status": result.status, "state": stored.state, "error": result.error}
            ending |= {"instance": stored.id, "run_id": result.run_id}
            report = {**ending, "outputs": self._outputs, "memory": stored.memory, "approvals": pending}
            report = self._synapse.gate.redacted_json(report)
            print_json({**self._decided, "run": report} if self._decided else report)
        elif not self._quiet and result.status in ("done", "incomplete"):
            await self._show_state()

    async def _show_state(self) -> None:
        """Print the state's interface, or if that has nothing, what the last trigger wrote."""
        memory = self._stored.memory
        parts = [
            _text(memory[shown.key], shown.componentName, shown.ui_params)
            for shown in (await self._state()).interface
            if memory.get(shown.key) is not None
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
        return "\n".join(f"- {label(item, params)}" for item in value)
    return json.dumps(value, ensure_ascii=False, default=str)
