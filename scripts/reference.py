"""Writes `.env.example` and the CLI and settings references from the code. `--check` only compares."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from synapse.frontends import cli
from synapse.settings.reference import default_text, env_template, groups

ROOT = Path(__file__).resolve().parent.parent
MARK = "<!-- scripts/reference.py writes everything below this line. -->"


def cell(text: str | None) -> str:
    return " ".join((text or "").split()).replace("|", "\\|")


def commands(command: Any, name: str) -> Iterator[str]:
    parameters = [item for item in command.params if not getattr(item, "hidden", False)]
    arguments = [item for item in parameters if item.param_type_name == "argument"]
    words = [(item.metavar or item.name.upper()) + "..." * (item.nargs == -1) for item in arguments]
    usage = [word if item.required else f"[{word}]" for word, item in zip(words, arguments, strict=True)]
    yield f"{'#' * name.count(' ')}# `{' '.join([name, *usage])}`\n\n{(command.help or '').strip()}\n"
    rows = [
        f"| `{word}` | {cell(item.help)} |" for word, item in zip(words, arguments, strict=True) if item.help
    ]
    for option in (item for item in parameters if item not in arguments):
        flags = ", ".join(f"`{flag}`" for flag in [*option.opts, *option.secondary_opts])
        plain = not option.is_flag and isinstance(option.default, str | int | float) and option.default != ""
        rows.append(f"| {flags} | {cell(option.help)}{f' Default: `{option.default}`.' if plain else ''} |")
    if rows:
        yield "\n".join(["| Option | Meaning |", "|---|---|", *rows, ""])
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


def cli_reference() -> str:
    group = cli.build()
    return "\n".join(
        part for name in cli.COMMANDS for part in commands(group.commands[name], f"synapse {name}")
    )


def settings_reference() -> str:
    lines = []
    for heading, settings in groups().items():
        lines += [f"## {heading}", "", "| Variable | Default | Meaning |", "|---|---|---|"]
        for setting in settings:
            names = ", ".join(f"`{name}`" for name in setting.names)
            default = default_text(setting)
            lines.append(f"| {names} | {default and f'`{cell(default)}`'} | {cell(setting.doc)} |")
        lines.append("")
    return "\n".join(lines)


def below_mark(file: Path, text: str) -> str:
    return f"{file.read_text().partition(MARK)[0]}{MARK}\n\n{text}"


def main() -> int:
    wanted = {ROOT / ".env.example": env_template()}
    for file, text in (("cli.md", cli_reference()), ("settings.md", settings_reference())):
        wanted[ROOT / "docs" / file] = below_mark(ROOT / "docs" / file, text)
    stale = [file for file, text in wanted.items() if not file.exists() or file.read_text() != text]
    for file in stale:
        if "--check" in sys.argv:
            print(f"{file.relative_to(ROOT)} is out of date. Run: python scripts/reference.py")
        else:
            file.write_text(wanted[file])
    return int(bool(stale) and "--check" in sys.argv)


if __name__ == "__main__":
    sys.exit(main())
