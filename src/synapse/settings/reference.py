"""Every declared setting, and the `.env` template that is made from them."""

from __future__ import annotations

import difflib
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from synapse.settings import core
from synapse.settings.sections import Section, Setting

_PACKAGE = Path(__file__).parent.parent
_FIRST = ("Model", "Agent", "Scope", "Reuse", "Data", "Server")


def modules_named(name: str) -> list[Any]:
    """Import each of Synapse's modules that has this name."""
    files = sorted(_PACKAGE.glob(f"*/**/{name}.py"))
    dotted = (".".join(file.relative_to(_PACKAGE.parent).with_suffix("").parts) for file in files)
    return [importlib.import_module(module) for module in dotted]


def groups() -> dict[str, list[Setting]]:
    """Return every setting, grouped by its section's heading."""
    found: dict[str, dict[str, Setting]] = {}
    for module in (core, *modules_named("settings")):
        for kind in vars(module).values():
            if inspect.isclass(kind) and issubclass(kind, Section) and kind is not Section:
                heading = (kind.__doc__ or "").splitlines()[0].rstrip(".")
                found.setdefault(heading, {}).update({s.names[0]: s for _, s in kind.declared()})
    order = sorted(
        found, key=lambda heading: (_FIRST.index(heading) if heading in _FIRST else len(_FIRST), heading)
    )
    return {heading: list(found[heading].values()) for heading in order}


def misspelt(names: Iterable[str]) -> dict[str, str]:
    """Find names that look like misspelt settings, and the closest real setting to each."""
    known = [name for settings in groups().values() for setting in settings for name in setting.names]
    ours = (name for name in names if name.startswith(("SYNAPSE_", "LLM_")) and name not in known)
    return {name: near[0] for name in ours if (near := difflib.get_close_matches(name, known, 1, 0.85))}


def default_text(setting: Setting) -> str:
    """Format a setting's default as a user would type it."""
    if isinstance(setting.default, tuple):
        return ",".join(setting.default)
    if isinstance(setting.default, bool):
        return str(setting.default).lower()
    return "" if setting.default is None else str(setting.default)


def env_template() -> str:
    """Return a `.env` template with every setting commented out at its default."""
    lines = ["# Synapse's settings. Uncomment what you need; an empty value counts as unset."]
    for heading, settings in groups().items():
        lines += ["", f"# --- {heading} ---"]
        for setting in settings:
            aliases = f" Also read from {', '.join(setting.names[1:])}." if setting.names[1:] else ""
            lines += ["", *(f"# {line}" for line in textwrap.wrap(setting.doc + aliases, 100))]
            lines.append(f"#{setting.names[0]}={default_text(setting)}")
    return "\n".join(lines) + "\n"


def with_values(text: str, values: Mapping[str, str]) -> str:
    """Set variables in a `.env` file's text, keeping every other line."""
    for name, value in values.items():
        plain = re.fullmatch(r"[\w@%+=:,./-]*", value)
        line = f"{name}={value}" if plain else "{}='{}'".format(name, re.sub(r"(['\\])", r"\\\1", value))
        lines = text.splitlines()
        live = [n for n, old in enumerate(lines) if re.match(rf"\s*(export\s+)?{name}\s*=", old, re.I)]
        places = live or [n for n, old in enumerate(lines) if old.startswith(f"#{name}=")][:1]
        for place in places:
            lines[place] = line
        text = "\n".join(lines if places else [*lines, line]) + "\n"
    return text
