"""A run's events on the terminal: the answer on standard output, everything else on standard error."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING, Any

from synapse.core import Event, Result, RunRequest, events
from synapse.core.approvals import show_call
from synapse.frontends.cli import prompts
from synapse.frontends.cli.options import print_json
from synapse.frontends.cli.terminal import note, printable

if TYPE_CHECKING:
    from synapse.app import Synapse
    from synapse.runs.runner import Handler

_EXIT_CODES = {"done": 0, "error": 1, "incomplete": 2, "waiting": 2}
_MARKS = {"done": "x", "active": ">"}
_MAX_LINE = 160
#: A function may open thousands of files in a row.
_MAX_FILES_SHOWN = 5


def exit_code(result: Result) -> int:
    return _EXIT_CODES[result.status]


async def show_run(
    synapse: Synapse,
    run: RunRequest,
    handler: Handler | None = None,
    *,
    as_json: bool = False,
    as_events: bool = False,
) -> Result:
    """Carries out a run, and shows it as it goes."""
    if prompts.someone_is_there():
        synapse.models.confirm_download = prompts.agree
    view = Renderer(verbose=synapse.settings.agent.verbose, quiet=as_json or as_events)

    def show(event: Event) -> None:
        if as_events or (as_json and isinstance(event, Result)):
            print_json(event.to_json())
        view.show(event)

    prompts.on_question.append(view.clear)
    try:
        return await synapse.execute(run, handler, listener=show)
    finally:
        view.clear()
        prompts.on_question.remove(view.clear)


def markdown(text: str) -> Any:
    """Text as Rich renders Markdown, with each link's address in sight."""
    from markdown_it import MarkdownIt
    from rich.markdown import Markdown

    rendered = Markdown("", hyperlinks=False)
    # Rich's own parser takes `<pid>` and the like for HTML, and drops it.
    rendered.parsed = (
        MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).parse(printable(text))
    )
    return rendered


class Renderer:
    """`quiet` leaves standard output to someone else, and prints only notes and errors."""

    def __init__(self, *, verbose: bool = False, quiet: bool = False) -> None:
        self._verbose = verbose
        self._quiet = quiet
        self._styled = sys.stdout.isatty() and not quiet
        self._live: Any = None
        self._streamed = ""
        self._said = ""
        self._reused = False
        self._files_read = 0

    def show(self, event: Event) -> None:
        if isinstance(event, events.Text):
            self._stream(event.text)
            return
        self.clear()
        if isinstance(event, Result):
            self._result(event)
        elif isinstance(event, events.Note):
            note(event.text)
        elif not self._quiet or self._verbose:
            self._progress(event)

    def clear(self) -> None:
        """Takes streaming text off the screen; what it said is printed once it is whole."""
        if self._live:
            self._live.stop()
        self._live, self._streamed = None, ""

    def _stream(self, text: str) -> None:
        if not self._styled:
            return
        self._streamed += text
        if self._live is None:
            from rich.live import Live

            self._live = Live(get_renderable=self._tail, transient=True, refresh_per_second=12)
            self._live.start()

    def _tail(self) -> Any:
        """The last screenful of the streaming reply."""
        import rich
        from rich.segment import SegmentLines

        console = rich.get_console()
        lines = console.render_lines(markdown(self._streamed), pad=False)
        return SegmentLines(lines[-max(console.height - 2, 1) :], new_lines=True)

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
            _print_code(event.diff, "diff")
        elif isinstance(event, events.Plan):
            for step in event.steps:
                note(f"[{_MARKS.get(step['status'], ' ')}] {step['text']}")
            _print_code(event.code, "python")
        elif isinstance(event, events.FunctionLearned):
            kept = "repeats need no model" if event.example else "stored"
            note(f"Learned {event.function} (version {event.version}): {kept}.")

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
    """A command's exit code. A long result comes as the start of its JSON."""
    if isinstance(output, dict):
        return int(output.get("exit_code") or 0)
    start = re.match(r'{"exit_code": (-?\d+)', str(output))
    return int(start[1]) if start else 0


def _clip(text: str, most: int = _MAX_LINE) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else line[: most - 1] + "…"


def _print_code(code: str, language: str) -> None:
    if code and sys.stderr.isatty():
        from rich.console import Console
        from rich.syntax import Syntax

        shown = Syntax(printable(code.rstrip()), language, theme="ansi_dark", word_wrap=True)
        Console(stderr=True).print(shown)
    elif code:
        note(code.rstrip())
