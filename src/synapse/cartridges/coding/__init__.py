"""The coding cartridge: files, search, commands, git, the web, and child agents."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from synapse.cartridges.coding import agents_md, files, mentions, output, planning_tools, reading, search, web
from synapse.cartridges.coding.background import BackgroundProcesses
from synapse.cartridges.coding.changes import ChangeLog
from synapse.cartridges.coding.execution import ChangeRecorder
from synapse.cartridges.coding.git import Git
from synapse.cartridges.coding.overview import overview
from synapse.cartridges.coding.read_log import ReadLog
from synapse.cartridges.coding.sandbox import Sandbox
from synapse.cartridges.coding.shell import Shell
from synapse.cartridges.deps import CartridgeDeps
from synapse.core import Cartridge, Context, Effect, Tool
from synapse.core.threads import in_thread
from synapse.policy.scope import Scope

_SHELL_ON = "`bash` is a real shell. Each call starts afresh in `cwd`."
_SHELL_OFF = (
    "`bash` runs one command: no pipes, chains, redirects, $vars, cd (give `cwd`) or rm (`delete_file`)."
)


class CodingCartridge(Cartridge):
    """The coding tools, wired to one sandbox and one log of changes."""

    def __init__(self, services: CartridgeDeps) -> None:
        super().__init__("coding", Path(__file__).with_name("instructions.md"), place="workspace")
        self._scope = scope = Scope(services.settings)
        self._sandbox = sandbox = Sandbox(scope)
        changes, reads = ChangeLog(services.db, scope), ReadLog(services.db)
        recorder = ChangeRecorder(sandbox, changes, reads)
        self._background = BackgroundProcesses(sandbox, recorder)
        self._shell = shell = Shell(sandbox, recorder, reads, self._background)
        reader, writer, git = (
            reading.FileReader(reads),
            files.FileWriter(changes, reads),
            Git(sandbox, changes),
        )

        def add(effect: Effect, *functions: Callable[..., Any], **options: Any) -> None:
            for function in functions:
                self.tool(effect=effect, **options)(function)

        add("read", reader.read_file, paths={"path": "read"}, render=reading.numbered, pinned=True)
        add("read", search.search, assess=search.assess, render=search.matches_as_text, pinned=True)
        add("read", search.glob, assess=search.assess, render=search.paths_as_text)
        add("read", search.list_files, assess=search.assess, render=search.paths_as_text, pinned=True)
        for edit in (writer.write_file, writer.edit_file, writer.multi_edit, writer.mkdir):
            assess, pinned = partial(files.assess, edit.__name__), edit.__name__.endswith("_file")
            add("write", edit, paths={"path": "write"}, assess=assess, pinned=pinned)
        add("write", writer.move_file, assess=partial(files.assess, "move_file"))
        add("destructive", writer.delete_file, assess=partial(files.assess, "delete_file"), timeout=math.inf)
        add(
            "destructive",
            shell.bash,
            assess=shell.assess,
            timeout=math.inf,
            render=output.as_text,
            pinned=True,
        )
        add("read", self._background.process, timeout=math.inf, replayable=False)
        add("write", git.git, assess=git.assess, timeout=math.inf, is_set_up=git.is_set_up)
        add("read", web.web_fetch, place="anywhere")
        add("read", web.web_search, place="anywhere", is_set_up=web.can_search)
        unreplayed: dict[str, Any] = {"place": "anywhere", "replayable": False}
        add("read", planning_tools.think, planning_tools.todo, **unreplayed)
        add(
            "read",
            planning_tools.ask_user,
            role="requester",
            timeout=math.inf,
            is_set_up=planning_tools.can_ask,
            **unreplayed,
        )
        add("read", planning_tools.done, ends_run=True, **unreplayed)
        add("read", planning_tools.Spawner(services.agent).spawn_agent, nested=True, **unreplayed)

        self.discover = self._skill_tools
        self.briefing = self._briefing
        self.overview = lambda _: overview(sandbox)
        self.attachments = partial(mentions.attached_files, reads)
        self.end_conversation = self._background.end_conversation
        self.close = self._close

    async def _skill_tools(self) -> list[Tool]:
        tool = Tool(agents_md.load_skill, "load_skill", "read", place="workspace", replayable=False)
        faults: list[str] = []
        return [tool] if await in_thread(agents_md.skills, self._scope, faults.append) or faults else []

    async def _briefing(self, context: Context) -> str:
        mode = _SHELL_ON if await self._shell.is_on(context) else _SHELL_OFF
        return f"{mode}\n\n{await agents_md.briefing(context)}"

    async def _close(self) -> None:
        await self._background.close()
        await self._sandbox.close()


def load(services: CartridgeDeps) -> list[Cartridge]:
    return [CodingCartridge(services)]
