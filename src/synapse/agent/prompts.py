"""What a model is told before it starts: the system prompt, and the request with its candidate functions."""

from __future__ import annotations

import datetime
import functools
import platform
from collections.abc import Sequence
from pathlib import Path

from synapse.agent.truncation import shorten
from synapse.core import Context, Tool
from synapse.core.approvals import show_call
from synapse.reuse import Functions
from synapse.reuse.matching.examples import Match
from synapse.reuse.tools import DEFINE


@functools.cache
def prompt_file(path: Path) -> str:
    return path.read_text(encoding="utf-8").strip()


def prompt(name: str) -> str:
    """One of the prompts beside this package's code."""
    return prompt_file(Path(__file__).parent / "prompt_files" / f"{name}.md")


async def system_prompt(context: Context, tools: Sequence[Tool], opening: str | None) -> str:
    """Stable parts first, so that a provider can cache the prefix."""
    parts = [opening or prompt("system")]
    if any(tool.name == DEFINE for tool in tools):
        parts.append(prompt("functions"))
    offered = {tool.cartridge for tool in tools}
    cartridges = [cartridge for cartridge in context.gate.registry.cartridges if cartridge.name in offered]
    parts += [
        prompt_file(c.instructions) if isinstance(c.instructions, Path) else c.instructions
        for c in cartridges
    ]
    if any(tool.place != "anywhere" for tool in tools):
        place = context.scope.workspace
        parts.append(f"Host: {place.host} ({platform.system()}). Working directory: {place.cwd}.")
    parts.append(context.run.instructions)
    parts += [await cartridge.briefing(context) for cartridge in cartridges if cartridge.briefing]
    return str(context.gate.secrets.mask("\n\n".join(part.strip() for part in parts if part.strip())))


async def request_notes(context: Context, functions: Functions | None, match: Match | None) -> str:
    """What changes from request to request, and so goes with it: the time, the caller and the candidates."""
    now = datetime.datetime.now().astimezone()
    lines = [f"Time: {now:%A %Y-%m-%d %H:%M %Z}. Caller's role: {context.caller.role}."]
    if functions and (candidates := await functions.shortlist(context)):
        lines.append("Stored functions that might fit:")
        lines += [f"- {found.signature}: {' '.join(found.description.split())[:300]}" for found in candidates]
    if match and not match.trusted:
        lines.append(
            f"{show_call(match.version.name, match.arguments)} fits this request, but was not used: "
            f"{match.trouble}\nIf its code is at fault, repair it with define_function, keeping its name and "
            f"parameters.\n```python\n{match.version.code}```"
        )
    return "\n".join(lines)


def request_text(context: Context, notes: str) -> str:
    """The user's message. The request comes last, where a model attends to it most."""
    run = context.run
    secrets = context.gate.secrets
    piped = f"<input>\n{shorten(context, secrets.mask(run.context))}\n</input>\n\n" if run.context else ""
    request = secrets.mask_request(run.request, run.id)
    if request != run.request:
        notes += "\nThe user's secrets are hidden. Pass a [secret:…] to a tool as it is, and it gets the real value."
    return f"<notes>\n{secrets.mask(notes)}\n</notes>\n\n{piped}{request}"
