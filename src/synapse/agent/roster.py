"""The specialists of `synapse dev`: the built-in ones, and those that a user or a team writes in Markdown."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from synapse.agent.documents import may_read, read_document
from synapse.errors import ConfigError
from synapse.kernel.scope import Scope
from synapse.models.router import TASK_TYPES

_BUILT_IN = Path(__file__).with_name("specialists")


@dataclass(frozen=True)
class Specialist:
    """`type` routes it to a model, unless it names one. `tools` are globs over tools' and cartridges' names."""

    name: str
    description: str
    instructions: str
    type: str
    model: str
    tools: list[str]


def roster(scope: Scope) -> list[Specialist]:
    """Of those with one name, the workspace's wins over the user's, and that over the built-in. It blocks."""
    shared = [file for file in _files(scope.workspace.root / ".synapse" / "agents") if may_read(scope, file)]
    files = [*_files(_BUILT_IN), *_files(scope.settings.config_home / "agents"), *shared]
    return list({specialist.name: specialist for specialist in map(_read, files)}.values())


def _files(folder: Path) -> list[Path]:
    # macOS leaves `._name.md` beside files that it copies.
    return sorted(file for file in folder.glob("[!.]*.[mM][dD]") if file.stem.lower() != "readme")


def _read(file: Path) -> Specialist:
    document = read_document(file)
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
        tools=document.items("tools") or ["coding"],
    )
