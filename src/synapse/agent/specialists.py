"""The specialists of `synapse dev`: the built-in ones, and those that a user or a team writes in Markdown."""

from __future__ import annotations

import difflib
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from synapse.agent.frontmatter import may_read, read_document
from synapse.core import Tool
from synapse.errors import ConfigError
from synapse.models.router import TASK_TYPES
from synapse.policy.scope import Scope

_BUILT_IN = Path(__file__).with_name("specialist_files")
_KEYS = ("name", "description", "type", "model", "tools")


@dataclass(frozen=True)
class Specialist:
    """A specialist's definition.

    `type` routes it to a model, unless it names one. `tools` are globs over tools' and cartridges' names.
    """

    name: str
    description: str
    instructions: str
    type: str
    model: str
    tools: list[str]

    def may_use(self, tool: Tool) -> bool:
        return any(_covers(pattern, tool) for pattern in self.tools)

    def unknown_tools(self, tools: Collection[Tool]) -> list[str]:
        """Return its patterns that match none of the tools. `load_skill` exists only where skills do."""
        return [p for p in self.tools if p != "load_skill" and not any(_covers(p, tool) for tool in tools)]


def _covers(pattern: str, tool: Tool) -> bool:
    return fnmatchcase(tool.name, pattern) or fnmatchcase(tool.cartridge, pattern)


def load_specialists(scope: Scope) -> list[Specialist]:
    """Load the specialists. For one name, the workspace's overrides the user's, and that the built-in. It blocks."""
    shared = [file for file in _files(scope.workspace.root / ".synapse" / "agents") if may_read(scope, file)]
    files = [*_files(_BUILT_IN), *_files(scope.settings.config_home / "agents"), *shared]
    return list({specialist.name: specialist for specialist in map(_read, files)}.values())


def _files(folder: Path) -> list[Path]:
    # macOS leaves `._name.md` beside files that it copies.
    return sorted(file for file in folder.glob("[!.]*.[mM][dD]") if file.stem.lower() != "readme")


def _read(file: Path) -> Specialist:
    document = read_document(file)
    for key in document.fields:  # Ignoring a misspelt `tools` would give the specialist every tool.
        if key not in _KEYS and (close := difflib.get_close_matches(key, _KEYS, 1, 0.75)):
            raise ConfigError(f"{file}: there is no field {key!r}. Did you mean {close[0]!r}?")
    kind = document.text("type", "codegen").lower()
    if kind not in TASK_TYPES:
        raise ConfigError(f"{file}: type is {kind!r}. Use one of {', '.join(TASK_TYPES)}.")
    if not document.body:
        raise ConfigError(f"{file} has no instructions. Write them under the front matter.")
    return Specialist(
        name=document.text("name", file.stem).lower(),
        description=document.text("description", document.body.partition("\n")[0].lstrip("# ")),
        instructions=document.body,
        type=kind,
        model=document.text("model"),
        tools=document.items("tools") if "tools" in document.fields else ["coding"],
    )
