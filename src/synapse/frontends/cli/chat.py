"""`synapse chat`: a conversation in the terminal."""

from __future__ import annotations

import asyncio
import contextlib
import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from synapse.cartridges.mcp.cartridge import McpCartridge
from synapse.core import Result, RunRequest
from synapse.core.run import new_id
from synapse.core.threads import in_thread
from synapse.errors import RequestError, SynapseError
from synapse.frontends.cli.options import (
    AllowCommands,
    AllowNetwork,
    Cartridges,
    Config,
    Continue,
    DenyCommands,
    DenyPaths,
    Mode,
    ModelName,
    NoRoute,
    RealShell,
    ScopePaths,
    Session,
    Trust,
    Verbose,
    Yes,
    open_synapse,
    print_table,
    run_flags,
    session_to_use,
)
from synapse.frontends.cli.prompts import terminal_options
from synapse.frontends.cli.renderer import show_run
from synapse.frontends.cli.terminal import note

if TYPE_CHECKING:
    from synapse.app import Synapse


def chat(
    resume: Continue = False,
    session: Session = None,
    model: ModelName = None,
    mode: Mode = None,
    no_route: NoRoute = False,
    scope: ScopePaths = None,
    deny_paths: DenyPaths = None,
    allow_commands: AllowCommands = None,
    deny_commands: DenyCommands = None,
    allow_network: AllowNetwork = False,
    shell: RealShell = False,
    yes: Yes = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> int:
    """Talk to Synapse. /help lists the commands."""
    flags = run_flags(mode, no_route, scope, deny_paths, allow_commands, deny_commands, allow_network, shell)
    synapse = open_synapse(config, cartridges, trust, verbose, flags, **terminal_options(yes))
    return converse(synapse, resume=resume, session=session, model=model)


def converse(synapse: Synapse, *, resume: bool, session: str | None, model: str | None) -> int:
    """Open Synapse and chat until the end of input."""

    async def run() -> None:
        async with synapse:
            await Chat(synapse, await session_to_use(synapse, resume, session) or new_id(), model).loop()

    asyncio.run(run())
    return 0


class Chat:
    """Each `do_NAME` method is the command /NAME, and its docstring the help."""

    def __init__(self, synapse: Synapse, session: str, model: str | None) -> None:
        self._synapse = synapse
        self._session = session
        self._model = model
        self._results: list[Result] = []
        self._last_request = ""
        self._commands = {f"/{name[3:]}": getattr(self, name) for name in dir(self) if name.startswith("do_")}
        self._completions: dict[str, str] = {
            name: command.__doc__ for name, command in self._commands.items()
        }

    async def loop(self) -> None:
        read = self._reader()
        note(f"Synapse on {self._synapse.settings.host}. /help lists the commands; Ctrl-D leaves.")
        while True:
            try:
                if line := (await read()).strip():
                    await self._interruptible(self._handle(line))
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            except SynapseError as error:
                note(str(error))

    def _reader(self) -> Callable[[], Awaitable[str]]:
        if not sys.stdin.isatty():
            return lambda: in_thread(input)
        from prompt_toolkit import PromptSession
        from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
        from prompt_toolkit.completion import WordCompleter
        from prompt_toolkit.history import FileHistory

        mask = self._synapse.secrets.mask

        class History(FileHistory):
            def store_string(self, string: str) -> None:
                super().store_string(mask(string))

        file = self._synapse.settings.home / "chat_history"
        file.touch(mode=0o600)
        session: PromptSession[str] = PromptSession(
            history=History(file),
            auto_suggest=AutoSuggestFromHistory(),
            completer=WordCompleter(
                lambda: list(self._completions), meta_dict=self._completions, sentence=True
            ),
        )
        return lambda: session.prompt_async([("bold ansigreen", "› ")])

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
        name, _, rest = (f"/{line}" if line.lower() in ("exit", "quit", "help") else line).partition(" ")
        if name.lower() in self._commands:
            await self._commands[name.lower()](rest.strip())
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

    async def _ask(self, request: str, *, fresh: bool = False, strategy: str = "loop") -> None:
        run = RunRequest(request, session_id=self._session, fresh=fresh, model=self._model, strategy=strategy)
        self._last_request = request
        self._results.append(await show_run(self._synapse, run))

    async def do_help(self, _: str) -> None:
        """List these commands."""
        print_table(("Command", ""), [(name, command.__doc__) for name, command in self._commands.items()])

    async def do_new(self, _: str) -> None:
        """Start a new session."""
        await self._switch_to(new_id())
        note("New session.")

    async def _switch_to(self, session: str) -> None:
        for cartridge in self._synapse.registry.cartridges:
            if cartridge.end_conversation and session != self._session:
                await cartridge.end_conversation(self._session)
        self._session = session

    async def do_sessions(self, session: str) -> None:
        """List your sessions, or switch to the one with this id."""
        known = await self._synapse.sessions.list_sessions()
        if not session:
            print_table(("Session", "Runs", "Began with"), [(s.id, s.runs, s.title[:70]) for s in known])
        elif all(summary.id != session for summary in known):
            raise RequestError(f"There is no recent session {session}.")
        else:
            await self._switch_to(session)

    async def do_fresh(self, request: str) -> None:
        """Put a request, or the last one, to the model with no reuse."""
        await self._ask(request or self._last_request, fresh=True)

    async def do_plan(self, request: str) -> None:
        """Plan a request, or the last one, then run the plan."""
        await self._ask(request or self._last_request, strategy="plan")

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
        self._model = name or self._model
        route = self._synapse.models.route("", self._model)
        note(f"Model: {route.model or 'none'} ({route.provider or 'no provider'}).")

    async def do_cost(self, _: str) -> None:
        """Show what this chat has cost."""
        reused = sum(result.source == "function" for result in self._results)
        calls, cost = sum(r.model_calls for r in self._results), sum(r.cost_usd for r in self._results)
        note(f"Requests: {len(self._results)}, {reused} with no model. Model calls: {calls}, ${cost:.4f}.")

    async def do_exit(self, _: str) -> None:
        """Leave."""
        raise EOFError

    do_quit = do_exit
