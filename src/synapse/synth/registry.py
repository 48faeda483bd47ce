"""The synths that the config names, under `synths`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synapse.core.callers import ROLES, Role
from synapse.errors import ConfigError
from synapse.settings import Entry, Settings
from synapse.synth.definition import Definition
from synapse.synth.graph import mermaid
from synapse.synth.object_store import MEMORY, ObjectStore
from synapse.synth.parser import load_definition
from synapse.synth.rag import load_rag
from synapse.synth.tools import Tool, tool_from
from synapse.synth.udfs import Udf, load_udfs

_KEYS: dict[str, Any] = {
    **dict.fromkeys(("file", "store", "role", "rag"), str),
    **dict.fromkeys(("tools", "model_config"), dict),
    "udfs": str | list,
    **dict.fromkeys(("agent", "strict"), bool),
    **dict.fromkeys(("max_transitions", "max_model_calls"), int),
}
#: The keys that go to `Synth` as they are.
_OPTIONS: tuple[str, ...] = ("strict", "max_transitions", "max_model_calls")
_TOOL_KEYS: dict[str, Any] = {"openapi": str, "base_url": str, "headers": dict}
_KIND_NAMES: dict[Any, str] = {str: "text", dict: "an object", bool: "true or false", int: "a whole number"}
_KIND_NAMES |= {str | list: "a file or a list of files"}


@dataclass(frozen=True)
class SynthConfig:
    """A definition with all that its instances share."""

    name: str
    file: Path
    definition: Definition
    tools: list[Tool]
    udfs: Mapping[str, Udf]
    store: ObjectStore
    #: The least role that may see it and start instances.
    role: Role
    #: Whether the agent is offered it as a tool.
    agent: bool
    #: Further arguments of `Synth`.
    options: Mapping[str, Any]

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, **self.definition.to_json(), "mermaid": mermaid(self.definition)}


def role_of(entry: Entry) -> Role:
    """Who may use an entry, without loading it. Only admins see one whose role is wrong."""
    role = entry.value.get("role") if isinstance(entry.value, dict) else None
    return role if role in ROLES else "admin"


def load_entry(name: str, entry: Entry, settings: Settings) -> SynthConfig:
    """Reads an entry's files, so it blocks. Raises `ConfigError`."""
    where = f'{entry.file}: synth "{name}"'
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,49}", name):
        raise ConfigError(f"{where}: a name is up to 50 letters, digits, hyphens and underscores.")
    value = _checked({"file": entry.value} if isinstance(entry.value, str) else entry.value, _KEYS, where)
    if "file" not in value:
        raise ConfigError(f'{where} needs a "file".')
    if value.get("role", "admin") not in ROLES:
        raise ConfigError(f'{where}: "role" must be one of {", ".join(ROLES)}.')
    files = [value["udfs"]] if isinstance(value.get("udfs"), str) else value.get("udfs", [])
    store = settings.expand(value.get("store", ""), where)
    if store and store != MEMORY and "://" not in store:
        store = str(entry.path(store))
    options = {key: value[key] for key in _OPTIONS if key in value}
    if "rag" in value:
        options["rag_runner"] = load_rag(entry.path(value["rag"]))
    return SynthConfig(
        name,
        path := entry.path(value["file"]),
        load_definition(path, value.get("model_config")),
        [_tool(tool, given, entry, settings, where) for tool, given in value.get("tools", {}).items()],
        {udf: function for file in files for udf, function in load_udfs(entry.path(str(file))).items()},
        ObjectStore(store or settings.home / "synths" / name),
        role_of(entry),
        value.get("agent", True),
        options,
    )


def _tool(name: str, given: Any, entry: Entry, settings: Settings, where: str) -> Tool:
    where = f'{where}, tool "{name}"'
    given = _checked({"openapi": given} if isinstance(given, str) else given, _TOOL_KEYS, where)
    spec, base_url = (settings.expand(given.get(key, ""), where) for key in ("openapi", "base_url"))
    if not spec and not base_url:
        raise ConfigError(f'{where} needs "openapi" or "base_url".')
    headers = {
        key: settings.expand(str(text), where).strip() for key, text in given.get("headers", {}).items()
    }
    return tool_from(name, spec or base_url, entry.file.parent, base_url, headers=headers)


def _checked(value: Any, keys: Mapping[str, Any], where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ConfigError(f"{where} must be text, or an object with keys among: {', '.join(keys)}.")
    for key, item in value.items():
        if key not in keys:
            raise ConfigError(f'{where} has an unknown key "{key}". Use: {", ".join(keys)}.')
        if not isinstance(item, keys[key]):
            raise ConfigError(f'{where}: "{key}" must be {_KIND_NAMES[keys[key]]}.')
    return value
