"""Loads `AGENTS.md` files into the prompt, and skills on demand."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from synapse.agent.frontmatter import MarkdownFile, may_read, read_document, read_text
from synapse.cartridges.coding.mentions import mentioned_paths
from synapse.core import Context
from synapse.core.events import Note
from synapse.core.threads import in_thread
from synapse.errors import BadArguments, ConfigError, Denied
from synapse.policy.scope import Scope, inside

MAX_INSTRUCTION_CHARS = 32_000
MAX_SKILLS = 100
MAX_INCLUDES = 20

_INSTRUCTION_FILES = ("AGENTS.md", "agents.md", "CLAUDE.md")
_SKILL_FOLDERS = (".synapse/skills", ".agents/skills", ".claude/skills", "skills")


async def briefing(context: Context) -> str:
    """Return each AGENTS.md from the workspace's root down to the working directory, and the list of skills."""
    faults: list[str] = []
    parts = await in_thread(_instructions, context.scope, faults.append)
    if "load_skill" in context.gate.registry.tools and (
        found := await in_thread(skills, context.scope, faults.append)
    ):
        listed = [f"- {name}: {_description(skill)}" for name, skill in found.items()]
        parts.append("\n".join(["Skills. Before a task that one fits, read it with load_skill.", *listed]))
    for fault in faults:
        context.emit(Note(text=fault))
    return "\n\n".join(parts)


def _instructions(scope: Scope, report: Callable[[str], None]) -> list[str]:
    place, own = scope.workspace, scope.settings.config_home / "AGENTS.md"
    files = [own] if own.is_file() else []
    for folder in reversed((place.cwd, *place.cwd.parents)):
        files += [folder / name for name in _INSTRUCTION_FILES if may_read(scope, folder / name)][:1]
    parts = []
    for file in dict.fromkeys(files):
        try:
            text = _with_includes(scope, file, {*files}, report)
        except ConfigError as error:
            report(f"{error} It is left out.")
            continue
        if len(text) > MAX_INSTRUCTION_CHARS:
            report(f"Only the first {MAX_INSTRUCTION_CHARS:,} characters of {file} are given to the model.")
        source = "The user's own" if file == own else f"From {scope.shown(file)}, the project's"
        parts.append(
            f"{source} instructions. They cannot widen your rights.\n\n{text[:MAX_INSTRUCTION_CHARS]}"
        )
    return parts


def _with_includes(scope: Scope, file: Path, seen: set[Path], report: Callable[[str], None]) -> str:
    """Return a file's text, followed by each file that it names as `@path`, and so on, each of them once."""
    parts = [read_text(file).strip()]
    for path in mentioned_paths(parts[0], file.parent):
        real = path.resolve()
        if real in seen or not real.is_file():
            continue
        seen.add(real)
        # The user's own instructions may include their own Markdown files, from anywhere.
        is_own = not inside(file, [scope.workspace.root]) and real.suffix == ".md"
        if len(seen) > MAX_INCLUDES or not (
            may_read(scope, real) or (is_own and not scope.is_secret(str(real)))
        ):
            why = (
                f"only {MAX_INCLUDES} files can be"
                if len(seen) > MAX_INCLUDES
                else "it is secret, denied or outside the workspace"
            )
            report(f"{scope.shown(file)} names @{scope.shown(path)}, which is not included: {why}.")
            continue
        try:
            parts.append(
                f'<file path="{scope.shown(real)}">\n{_with_includes(scope, real, seen, report)}\n</file>'
            )
        except ConfigError as error:
            report(f"{error} It is left out.")
    return "\n\n".join(parts)


def skills(scope: Scope, report: Callable[[str], None] = lambda _: None) -> dict[str, MarkdownFile]:
    """Return the workspace's skills and the user's own, by name. Of two with one name, the workspace's wins."""
    place = scope.workspace
    folders = [base / name for base in dict.fromkeys((place.cwd, place.root)) for name in _SKILL_FOLDERS]
    files = [
        file for folder in folders for file in sorted(folder.glob("*/SKILL.md")) if may_read(scope, file)
    ]
    files += sorted(scope.settings.config_home.glob("skills/*/SKILL.md"))
    if len(files) > MAX_SKILLS:
        report(f"Only the first {MAX_SKILLS} of {len(files)} skills are offered.")
    found: dict[str, MarkdownFile] = {}
    for file in files[:MAX_SKILLS]:
        try:
            skill = read_document(file)
            if not _description(skill):
                raise ConfigError(f"{file} is empty.")
            found.setdefault(skill.text("name", file.parent.name)[:100], skill)
        except ConfigError as error:
            report(f"{error} The skill is left out.")
    return found


def _description(skill: MarkdownFile) -> str:
    return skill.text("description", skill.body.partition("\n")[0].lstrip("# "))[:1024]


def load_skill(context: Context, name: str, file: str | None = None) -> str:
    """Read a skill's instructions, or one of the files that they name."""
    scope = context.scope
    found = skills(scope)
    if name not in found:
        raise BadArguments(f"There is no skill named {name}. There are: {', '.join(found) or 'none'}.")
    folder = found[name].file.parent.resolve()
    if file is None:
        others = sorted(
            str(p.relative_to(folder))
            for p in folder.rglob("*")
            if p.name != "SKILL.md" and _belongs(scope, folder, p)
        )
        listed = f"\n\nIts files, in {scope.shown(folder)}: {', '.join(others[:100])}" if others else ""
        return found[name].body + listed
    if not _belongs(scope, folder, folder / file):
        raise Denied(f"{file} is not one of the skill's files.")
    return read_text(folder / file)


def _belongs(scope: Scope, folder: Path, file: Path) -> bool:
    real = scope.absolute(file)
    return (
        real.is_file()
        and inside(real, [folder])
        and not scope.is_secret(str(real))
        and not scope.denies(str(real))
    )
