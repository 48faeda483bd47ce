"""`Chat`: a conversation in the terminal."""

from __future__ import annotations

import asyncio
import contextlib
import datetime
import signal
import sys
from collections import deque
from collections.abc import Awaitable
from dataclasses import replace
from typing import TYPE_CHECKING

from synapse.cartridges.mcp.cartridge import McpCartridge
from synapse.core import Result, Steering
from synapse.core.run import new_id
from synapse.core.threads import in_thread
from synapse.errors import RequestError, SynapseError
from synapse.frontends import conversation_commands
from synapse.frontends.cli.options import print_table
from synapse.frontends.cli.submission import DONE_EXIT_CODE, RunOptions
from synapse.frontends.cli.terminal import note, print_code, printable

if TYPE_CHECKING:
    from synapse.app import Synapse
    from synapse.frontends.cli.line_editor import LineEditor

_KEYS = (
    "@file includes a file, and Tab completes it. Alt-Enter starts a new line. Type during a run to steer it."
)


class Chat:
    """Reads lines and answers them. Each `do_NAME` method is the command /NAME, and its docstring is its help."""

    def __init__(self, synapse: Synapse, session: str, options: RunOptions) -> None:
        self._synapse = synapse
        self._session = session
        self._options = options
        self._results: list[Result] = []
        self._compactions: list[Result] = []
        self._last_request = ""
        #: Lines that were typed during a run, and are handled after it.
        self._queued: deque[str] = deque()
        self._editor: LineEditor | None = None
        self._commands = {f"/{name[3:]}": getattr(self, name) for name in dir(self) if name.startswith("do_")}
        self._completions: dict[str, str] = {
            name: command.__doc__ for name, command in self._commands.items()
        }

    async def loop(self, first: str = "", *, reads_input: bool = True) -> int:
        """Handle `first`, then each line until the end of input. Return the exit code."""
        synapse = self._synapse
        if reads_input and sys.stdin.isatty():
            from synapse.frontends.cli.line_editor import LineEditor

            self._editor = LineEditor(synapse.scope, self._completions, synapse.secrets.mask)
        note(f"Synapse on {synapse.settings.host}. /help lists the commands; Ctrl-D leaves.")
        self._queued.append(first)
        while self._queued or reads_input:
            try:
                if line := (self._queued.popleft() if self._queued else await self._read()).strip():
                    await self._interruptible(self._handle(line))
            except KeyboardInterrupt:
                continue
            except EOFError:
                break
            except SynapseError as error:
                note(str(error))
            if self._options.done_exit_code and self._results and self._results[-1].called_done:
                return DONE_EXIT_CODE
        return 0

    async def _read(self) -> str:
        return await (self._editor.read() if self._editor else in_thread(input))

    async def _interruptible(self, work: Awaitable[None]) -> None:
        """Run `work`, and let Ctrl-C cancel it without ending the chat."""
        task = asyncio.ensure_future(work)
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGINT, task.cancel)
        try:
            await asyncio.wait([task])
        finally:
            loop.remove_signal_handler(signal.SIGINT)
        with contextlib.suppress(asyncio.CancelledError):
            task.result()

    async def _handle(self, line: str) -> None:
        name, rest = _split(line)
        if name.lower() in self._commands:
            await self._commands[name.lower()](rest)
        elif server := self._servers().get(
            name[1:].partition(":")[0] if name[0] == "/" and ":" in name else ""
        ):
            await self._ask(await self._fill_prompt(server, name, rest))
        elif name.startswith("/") and name[1:].isalpha() and not rest:
            raise RequestError(f"There is no command {name}. /help lists them.")
        else:
            await self._ask(line)

    def _servers(self) -> dict[str, McpCartridge]:
        return {
            each.name: each for each in self._synapse.registry.cartridges if isinstance(each, McpCartridge)
        }

    async def _fill_prompt(self, server: McpCartridge, command: str, typed: str) -> str:
        """Return the text of the MCP prompt that `/server:prompt` names."""
        connection = (await server.server()).connection
        from synapse.cartridges.mcp import prompts

        for prompt in await prompts.list_prompts(connection):
            if prompts.command(server.name, prompt) == command:
                text = await prompts.fill(connection, prompt, typed, self._synapse.ask_user)
                return str(self._synapse.secrets.mask(text))
        raise RequestError(f"There is no prompt {command}. /prompts lists them.")

    async def _ask(self, request: str, *, fresh: bool = False, plan: bool = False) -> None:
        options = replace(self._options, fresh=fresh or self._options.fresh, plan=plan or self._options.plan)
        run, steering, editor = options.request(request, self._session), Steering(), self._editor
        self._last_request = request
        task = asyncio.current_task()
        assert task

        def on_line(line: str) -> None:
            if not (line := line.strip()):
                return
            note(f"» {line}")
            if _split(line)[0].lower() in self._commands:
                self._queued.append(line)
                return
            try:
                steering.add(line)
            except RequestError as error:
                note(str(error))

        # A run on another machine cannot be steered, and prints without clearing the input line.
        editor = None if options.host or options.dry_run else editor
        result = None
        try:
            async with editor.during_run(on_line, task.cancel) if editor else contextlib.nullcontext():
                result = await options.submit(self._synapse, run, steering, editor)
        finally:
            unread = steering.take()
            if result:
                self._results.append(result)
                self._queued.appendleft(unread)
            elif editor:  # After Ctrl-C nothing starts by itself.
                editor.draft = " ".join(filter(None, [unread, editor.draft]))
                self._queued.clear()

    async def do_help(self, _: str) -> None:
        """List these commands."""
        print_table(("Command", ""), [(name, command.__doc__) for name, command in self._commands.items()])
        note(_KEYS)

    async def do_new(self, _: str) -> None:
        """Start a new session."""
        await self._switch_to(new_id())
        note("New session.")

    async def _switch_to(self, session: str) -> None:
        for cartridge in self._synapse.registry.cartridges:
            if cartridge.end_conversation and session != self._session:
                await cartridge.end_conversation(self._session)
        self._session, self._last_request = session, ""

    async def do_sessions(self, wanted: str) -> None:
        """List this workspace's sessions, or switch to one by its id or the start of it."""
        known = await self._synapse.sessions.list_sessions(limit=1000 if wanted else 50, here=True)
        if not wanted:
            rows = [
                (
                    each.id + " *" * (each.id == self._session),
                    f"{datetime.datetime.fromtimestamp(each.updated_at):%Y-%m-%d %H:%M}",
                    each.runs,
                    " ".join(each.title.split())[:60],
                )
                for each in known
            ]
            print_table(("Session", "Last used", "Runs", "Began with"), rows, "No sessions here yet.")
            return
        found = [each for each in known if each.id == wanted] or [s for s in known if s.id.startswith(wanted)]
        if len(found) != 1:
            raise RequestError(
                f"{len(found) or 'No'} sessions here start with {wanted}. /sessions lists them."
            )
        await self._switch_to(found[0].id)
        note(f"Continuing: {' '.join(found[0].title.split())[:100]}")

    async def do_undo(self, flags: str) -> None:
        """Take back the last request's changes. Takes --dry-run and --force."""
        print(printable(await conversation_commands.reverse(self._synapse, "undo", self._session, flags)))

    async def do_redo(self, flags: str) -> None:
        """Bring back what /undo removed."""
        print(printable(await conversation_commands.reverse(self._synapse, "redo", self._session, flags)))

    async def do_diff(self, _: str) -> None:
        """Show what this conversation has changed."""
        diff = await conversation_commands.diff(self._synapse, self._session)
        if not diff:
            note("This conversation has changed no files.")
        elif sys.stdout.isatty():
            print_code(diff, "diff")
        else:
            print(printable(diff), end="")

    async def do_compact(self, focus: str) -> None:
        """Summarise the conversation to make room. Any words after it say what to keep."""
        note("Summarising…")
        result = await conversation_commands.compact(self._synapse, self._session, focus, self._options.model)
        self._compactions.append(result)
        note(result.error or result.answer)

    async def do_fresh(self, request: str) -> None:
        """Put a request, or the last one, to the model with no reuse."""
        await self._ask(request or self._last_request, fresh=True)

    async def do_plan(self, request: str) -> None:
        """Explore read-only for a request, or the last one, show a plan, and wait."""
        await self._ask(request or self._last_request, plan=True)

    async def do_wrong(self, word: str) -> None:
        """Unlearn the last answer. `/wrong undo` takes that back."""
        if word.strip().lstrip("-") == "undo":
            restored = await self._synapse.functions.undo_wrong()
            note(f"{restored.function} answers {restored.request!r} again.")
            return
        undone = await self._synapse.functions.wrong(self._results[-1].run_id if self._results else None)
        note(f"Unlearned: {undone.function} will not answer that again. `/wrong undo` takes that back.")

    async def do_functions(self, query: str) -> None:
        """List the functions, or those that fit some words."""
        functions = self._synapse.functions
        found = await functions.search(query) if query else await functions.list()
        print_table(("Function", "Answers"), [(f.signature, f.description.splitlines()[0]) for f in found])

    async def do_tools(self, _: str) -> None:
        """List the tools."""
        for fault in await self._synapse.registry.discover():
            note(fault)
        tools = self._synapse.registry.available
        print_table(
            ("Tool", "Cartridge", "Effect"), [(tool.name, tool.cartridge, tool.effect) for tool in tools]
        )

    async def do_prompts(self, _: str) -> None:
        """List the MCP servers' prompts, which are commands too."""
        from synapse.cartridges.mcp import prompts

        async def rows_of(server: McpCartridge) -> list[tuple[str, str]]:
            try:
                listed = await prompts.list_prompts((await server.server()).connection)
            except SynapseError as error:
                note(str(error))
                return []
            self._completions |= {
                prompts.command(server.name, each): each.description or "" for each in listed
            }
            return [(prompts.usage(server.name, each), each.description or "") for each in listed]

        found = await asyncio.gather(*map(rows_of, self._servers().values()))
        print_table(("Command", ""), [row for rows in found for row in rows], "No MCP server offers prompts.")

    async def do_model(self, name: str) -> None:
        """Show the model, or switch to another."""
        self._options = replace(self._options, model=name or self._options.model)
        route = self._synapse.models.route("", self._options.model)
        note(f"Model: {route.model or 'none'} ({route.provider or 'no provider'}).")

    async def do_cost(self, _: str) -> None:
        """Show what this chat has cost."""
        reused = sum(result.source == "function" for result in self._results)
        paid = [*self._results, *self._compactions]
        calls, cost = sum(r.model_calls for r in paid), sum(r.cost_usd for r in paid)
        note(f"Requests: {len(self._results)}, {reused} with no model. Model calls: {calls}, ${cost:.4f}.")

    async def do_exit(self, _: str) -> None:
        """Leave."""
        raise EOFError

    do_quit = do_exit


def _split(line: str) -> tuple[str, str]:
    """Return a line's first word and the rest. A bare "exit", "quit" or "help" gets its slash."""
    name, *rest = (f"/{line}" if line.lower() in ("exit", "quit", "help") else line).split(maxsplit=1)
    return name, "".join(rest)
