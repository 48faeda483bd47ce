"""The coding cartridge: files, search, commands, git, the web, and child agents."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from synapse.cartridges.coding import agents_md, files, planning_tools, search, web
from synapse.cartridges.coding.changes import Changes
from synapse.cartridges.coding.git import Git
from synapse.cartridges.coding.sandbox import Sandbox
from synapse.cartridges.coding.shell import Shell
from synapse.cartridges.deps import CartridgeDeps
from synapse.core import Cartridge, Effect, Tool
from synapse.core.threads import in_thread
from synapse.policy.scope import Scope


def load(services: CartridgeDeps) -> list[Cartridge]:
    cartridge = Cartridge("coding", Path(__file__).with_name("instructions.md"), place="workspace")
    scope, changes = Scope(services.settings), Changes(services.db)
    sandbox = Sandbox(scope)
    writer, shell, git = files.Files(changes), Shell(sandbox, changes), Git(sandbox, changes)

    def add(effect: Effect, *functions: Callable[..., Any], **options: Any) -> None:
        for function in functions:
            cartridge.tool(effect=effect, **options)(function)

    add("read", files.read_file, paths={"path": "read"})
    add("read", search.search, search.glob, search.list_files, assess=search.assess)
    editors = (writer.write_file, writer.edit_file, writer.multi_edit, writer.mkdir)
    add("write", *editors, paths={"path": "write"}, assess=files.unasked)
    add("write", writer.move_file, assess=files.assess_move)
    add("destructive", writer.delete_file, assess=files.assess_deletion)
    add("destructive", shell.bash, assess=shell.assess, timeout=math.inf)
    add("write", git.git, assess=git.assess, timeout=math.inf)
    add("read", web.web_fetch, web.web_search, place="anywhere")
    unreplayed: dict[str, Any] = {"place": "anywhere", "replayable": False}
    add("read", planning_tools.think, planning_tools.todo, **unreplayed)
    add("read", planning_tools.ask_user, timeout=math.inf, **unreplayed)
    add("read", planning_tools.done, ends_run=True, **unreplayed)
    add("read", planning_tools.Spawner(services.agent).spawn_agent, nested=True, **unreplayed)

    async def skill_tools() -> list[Tool]:
        tool = Tool(agents_md.load_skill, "load_skill", "read", place="workspace", replayable=False)
        faults: list[str] = []
        return [tool] if await in_thread(agents_md.skills, scope, faults.append) or faults else []

    cartridge.discover = skill_tools
    cartridge.briefing = agents_md.briefing
    cartridge.close = sandbox.close
    return [cartridge]
