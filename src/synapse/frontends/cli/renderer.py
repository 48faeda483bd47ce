"""Shows a run's events on the terminal: the answer on standard output, everything else on standard error."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING, Any

from synapse.core import Event, Result, RunRequest, Steering, events
from synapse.core.approvals import PLAN, show_call
from synapse.frontends.cli import prompts
from synapse.frontends.cli.command_output import CommandView
from synapse.frontends.cli.live_area import LiveArea, RichArea
from synapse.frontends.cli.options import print_json
from synapse.frontends.cli.terminal import note, print_code, printable

if TYPE_CHECKING:
    from synapse.app import Synapse
    from synapse.runs.runner import Handler

_EXIT_CODES = {"done": 0, "error": 1, "incomplete": 2, "waiting": 2}
_MARKS = {"done": "x", "active": ">"}
_MAX_LINE = 160
#: A function may open thousands of files in a row.
_MAX_FILES_SHOWN = 5


def exit_code(result: Result) -> int:
    """Return the command's exit code for a result."""
    return _EXIT_CODES[result.status]


async def show_run(
    synapse: Synapse,
    run: RunRequest,
    handler: Handler | None = None,
    *,
    as_json: bool = False,
    as_events: bool = False,
    steering: Steering | None = None,
    area: LiveArea | None = None,
    chat: bool = False,
) -> Result:
    """Carry out a run, and show it as it goes."""
    if prompts.someone_is_there():
        synapse.models.confirm_download = prompts.agree
    view = Renderer(verbose=synapse.settings.agent.verbose, quiet=as_json or as_events, area=area, chat=chat)

    def show(event: Event) -> None:
        if as_events or (as_json and isinstance(event, Result)):
            view.clear()
            print_json(event.to_json())
        view.show(event)

    prompts.on_question.append(view.clear)
    try:
        with prompts.steering_to(steering):
            return await synapse.execute(run, handler, listener=show, steering=steering)
    finally:
        view.clear()
        prompts.on_question.remove(view.clear)


def markdown(text: str) -> Any:
    """Return Markdown as a Rich renderable that shows each link's address."""
    from markdown_it import MarkdownIt
    from rich.markdown import Markdown

    rendered = Markdown("", hyperlinks=False)
    # Rich's own parser takes `<pid>` and the like for HTML, and drops it.
    rendered.parsed = (
        MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).parse(printable(text))
    )
    return rendered


class Renderer:
    """Prints events. With `quiet` it prints only notes and errors, and nothing on standard output.

    Commands' output is shown at a terminal and in a `chat`.
    """

    def __init__(
        self, *, verbose: bool = False, quiet: bool = False, area: LiveArea | None = None, chat: bool = False
    ) -> None:
        self._verbose = verbose
        self._quiet = quiet
        self._styled = sys.stdout.isatty() and not quiet
        self._area = area or (RichArea() if self._styled else None)
        shows_commands = (chat or sys.stderr.isatty()) and not quiet
        self._command = CommandView(self._area, whole=verbose) if shows_commands else None
        self._streamed = ""
        self._said = ""
        self._reused = False
        self._files_read = 0

    def show(self, event: Event) -> None:
        if isinstance(event, events.Text):
            self._stream(event.text)
            return
        if isinstance(event, events.CommandOutput):
            if self._command and (self._verbose or not self._reused):
                self._command.add(event.text)
            return
        self.clear()
        if self._command:
            self._command.finish()
        if isinstance(event, Result):
            self._result(event)
        elif isinstance(event, events.Note):
            note(event.text)
        elif isinstance(event, events.ApprovalAsked) and event.tool == PLAN and self._quiet:
            _print_prose(event.arguments["plan"])  # Nobody can approve a plan that they have not seen.
            print_code(event.arguments.get("code", ""), "python")
        elif not self._quiet or self._verbose:
            self._progress(event)

    def clear(self) -> None:
        """Take what is streaming off the screen. It is printed once it is whole."""
        if self._area:
            self._area.clear()
        self._streamed = ""

    def _stream(self, text: str) -> None:
        if self._styled and self._area:
            self._streamed += text
            self._area.show(lambda: markdown(self._streamed))

    def _progress(self, event: Event) -> None:
        if isinstance(event, events.ModelReplied):
            self._said, self._reused = event.text.strip(), False
        elif isinstance(event, events.FunctionMatched):
            self._reused = True
        elif isinstance(event, events.ToolStarted) and (self._verbose or not self._reused):
            self._files_read = self._files_read + 1 if event.tool in ("os_read", "os_stat", "os_scan") else 0
            if self._files_read > _MAX_FILES_SHOWN and not self._verbose:
                return
            if self._said:
                note(self._said)
                self._said = ""
            call = show_call(event.tool, event.arguments)
            note("  " * bool(event.call_id.count("/")) + "> " + (call if self._verbose else _clip(call)))
        elif isinstance(event, events.ToolFinished):
            if self._verbose:
                note(f"  {event.status}: {event.output}")
            elif event.status != "ok" and not self._reused:
                note(f"  {_clip(str(event.output), 2 * _MAX_LINE)}")
            elif event.tool == "bash" and not self._reused and (code := _exit_code_of(event.output)):
                note(f"  exit code {code}")
        elif isinstance(event, events.FileChanged):
            print_code(event.diff, "diff")
        elif isinstance(event, events.Plan):
            self._plan(event)
        elif isinstance(event, events.FunctionLearned):
            kept = "repeats need no model" if event.example else "stored"
            note(f"Learned {event.function} (version {event.version}): {kept}.")

    def _plan(self, plan: events.Plan) -> None:
        if plan.steps and all(step["text"] in self._said for step in plan.steps):
            _print_prose(self._said)  # The reply is the plan, and has its details.
            self._said = ""
        else:
            for step in plan.steps:
                note(f"[{_MARKS.get(step['status'], ' ')}] {step['text']}")
        print_code(plan.code, "python")

    def _result(self, result: Result) -> None:
        if result.answer and self._styled:
            import rich

            rich.get_console().print(markdown(result.answer))
        elif result.answer and not self._quiet:
            print(result.answer.rstrip("\n"), flush=True)
        elif result.status == "done" and not self._quiet:
            note("The answer is empty.")
        if result.error:
            print(f"synapse: {printable(result.error)}", file=sys.stderr, flush=True)
        if self._quiet or (result.status != "done" and not result.model_calls):
            return
        calls = f"{result.model_calls or 'no'} model call{'s' if result.model_calls > 1 else ''}"
        if result.source == "function" and result.function:
            call = _clip(show_call(result.function, result.arguments or {}))
            cost = f" · ${result.cost_usd:.4f}" if result.model_calls else ""
            note(f"{call} on {result.host} · {result.elapsed_ms:.0f} ms · {calls}{cost}")
        else:
            tokens = f"{result.input_tokens:,} tokens in, {result.output_tokens:,} out"
            note(f"{calls} · {tokens} · ${result.cost_usd:.4f} · {result.elapsed_ms / 1000:.1f} s")


def _exit_code_of(output: Any) -> int:
    """Return a command's exit code. A long result is given as the start of its JSON."""
    if isinstance(output, dict):
        return int(output.get("exit_code") or 0)
    start = re.match(r'{"exit_code": (-?\d+)', str(output))
    return int(start[1]) if start else 0


def _clip(text: str, most: int = _MAX_LINE) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else line[: most - 1] + "…"


def _print_prose(text: str) -> None:
    if sys.stderr.isatty():
        from rich.console import Console

        Console(stderr=True).print(markdown(text))
    else:
        note(text)
