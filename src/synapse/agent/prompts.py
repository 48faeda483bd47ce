"""Builds the text that a model reads: the system prompt, and the request with its notes."""

from __future__ import annotations

import datetime
import functools
import platform
from collections.abc import Collection, Sequence
from pathlib import Path

from synapse.agent.truncation import shorten
from synapse.core import Cartridge, Context, Tool
from synapse.core.approvals import show_call
from synapse.reuse import Functions
from synapse.reuse.matching.examples import Match
from synapse.reuse.tools import DEFINE

_CANDIDATES = 3
_DESCRIPTION_CHARS = 200


@functools.cache
def prompt_file(path: Path) -> str:
    """Read a prompt, once."""
    return path.read_text(encoding="utf-8").strip()


def prompt(name: str) -> str:
    """Read one of this package's prompts."""
    return prompt_file(Path(__file__).parent / "prompt_files" / f"{name}.md")


def instructions(cartridge: Cartridge) -> str:
    """Return a cartridge's instructions as text."""
    given = cartridge.instructions
    return prompt_file(given) if isinstance(given, Path) else given.strip()


def cartridges_of(context: Context, tools: Collection[Tool]) -> list[Cartridge]:
    """List the cartridges whose instructions these tools need.

    A tool that works anywhere, such as `ask_user`, does not bring in those of a built-in cartridge for a place.
    """
    names = {tool.cartridge for tool in tools}
    placed = {tool.cartridge for tool in tools if tool.place != "anywhere"}
    return [
        cartridge
        for cartridge in context.gate.registry.cartridges
        if cartridge.name in (placed if cartridge.built_in and cartridge.place != "anywhere" else names)
    ]


async def system_prompt(
    context: Context, shown: Sequence[Tool], others: Sequence[Tool], index: str, opening: str | None = None
) -> str:
    """Build the system prompt, with the parts that change least first so that a provider can cache them.

    A built-in cartridge's instructions are included only if one of its tools is `shown`. `index` lists `others`.
    """
    parts = [opening or prompt("system")]
    if any(tool.name == DEFINE for tool in shown):
        parts.append(prompt("functions"))
    cartridges, in_use = cartridges_of(context, [*shown, *others]), cartridges_of(context, shown)
    parts += [instructions(each) for each in cartridges if each in in_use or not each.built_in]
    if index:
        parts.append(f"{prompt('other_tools')}\n{index}")
    if any(tool.place != "anywhere" for tool in [*shown, *others]):
        place = context.scope.workspace
        parts.append(f"Host: {place.host} ({platform.system()}). Working directory: {place.cwd}.")
    parts.append(context.run.instructions)
    parts += [await cartridge.briefing(context) for cartridge in cartridges if cartridge.briefing]
    return str(context.gate.secrets.mask("\n\n".join(part.strip() for part in parts if part.strip())))


async def request_notes(context: Context, functions: Functions | None, match: Match | None) -> str:
    """Build what changes with each request: the time, the caller's role and the candidate functions."""
    now = datetime.datetime.now().astimezone()
    lines = [f"Time: {now:%A %Y-%m-%d %H:%M %Z}. Caller's role: {context.caller.role}."]
    if functions and (candidates := await functions.shortlist(context, _CANDIDATES)):
        lines.append("Stored functions that might fit:")
        lines += [f"- {found.signature}: {one_line(found.description)}" for found in candidates]
    if match and not match.trusted:
        lines.append(
            f"{show_call(match.version.name, match.arguments)} fits this request, but was not used: "
            f"{match.trouble}\nIf its code is at fault, repair it with define_function, keeping its name and "
            f"parameters.\n```python\n{match.version.code}```"
        )
    return "\n".join(lines)


def one_line(description: str) -> str:
    """Fit a function's description on one short line."""
    return " ".join(description.split())[:_DESCRIPTION_CHARS]


def request_text(context: Context, notes: str) -> str:
    """Build the user's message. The request comes last, where a model attends to it most."""
    run = context.run
    secrets = context.gate.secrets
    piped = f"<input>\n{shorten(context, secrets.mask(run.context))}\n</input>\n\n" if run.context else ""
    request = secrets.mask_request(run.request, run.id)
    if "[secret:" in request:
        notes += "\nThe user's secrets are hidden. Pass a [secret:…] to a tool as it is, and it gets the real value."
    return f"<notes>\n{secrets.mask(notes)}\n</notes>\n\n{piped}{request}"
