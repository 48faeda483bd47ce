"""Load a synth with its services and functions, from a config entry or from a command's flags."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from synapse.core.callers import ROLES, Role
from synapse.errors import ConfigError
from synapse.settings import Entry, Settings
from synapse.settings.files import read_text
from synapse.synth.clients import ClientPool
from synapse.synth.definition import Definition
from synapse.synth.graph import mermaid
from synapse.synth.object_store import MEMORY, ObjectStore
from synapse.synth.parser import load_definition
from synapse.synth.preflight import Preflight
from synapse.synth.rag import load_rag
from synapse.synth.tools import Tool, require_server, tool_from
from synapse.synth.user_defined_functions import Udf, load_udfs
from synapse.synth.yaml_source import MAX_BYTES

_KEYS: dict[str, Any] = {
    **dict.fromkeys(("file", "store", "role", "rag"), str),
    **dict.fromkeys(("tools", "model_config"), dict),
    "udfs": str | list,
    **dict.fromkeys(("agent", "strict"), bool),
    **dict.fromkeys(("max_transitions", "max_model_calls"), int),
}
#: The keys that go to `Synth` as they are.
_OPTIONS: tuple[str, ...] = ("strict", "max_transitions", "max_model_calls")
_TOOL_KEYS: dict[str, Any] = {
    **dict.fromkeys(("openapi", "base_url", "token", "username", "password"), str),
    **dict.fromkeys(("client_id", "client_secret", "token_url"), str),
    **dict.fromkeys(("headers", "query", "credentials"), dict),
    "scopes": list,
}
_KIND_NAMES: dict[Any, str] = {str: "text", dict: "an object", bool: "true or false", int: "a whole number"}
_KIND_NAMES |= {str | list: "a file or a list of files", list: "a list"}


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
    #: What `load_source` was given, for a synth that no config names.
    source: Mapping[str, Any] | None = None
    clients: ClientPool = field(default_factory=ClientPool)
    preflight: Preflight = field(default_factory=Preflight)

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, **self.definition.to_json(), "mermaid": mermaid(self.definition)}


def role_of(entry: Entry) -> Role:
    """Return the least role that may use an entry, without loading it. An invalid role counts as admin."""
    role = entry.value.get("role") if isinstance(entry.value, dict) else None
    return role if role in ROLES else "admin"


def as_object(entry: Entry) -> Any:
    """Return an entry's value, with the short form that is only a file written out."""
    return {"file": entry.value} if isinstance(entry.value, str) else entry.value


def source_of(
    synth: str | os.PathLike[str], keys: Mapping[str, Any], settings: Settings
) -> dict[str, Any] | None:
    """Describe a file, or a configured synth with some keys replaced, as JSON that any process can load.

    Return None for a configured synth as it is. Paths in `keys` start from the working directory.
    """

    def absolute(path: Any) -> Any:
        is_path = isinstance(path, str | os.PathLike) and not re.match(r"\w+://|\$\{|:memory:$|$", str(path))
        return str(settings.cwd / Path(path).expanduser()) if is_path else path

    given = {
        key: absolute(value) if key in ("store", "rag", "udfs") else value for key, value in keys.items()
    }
    if isinstance(given.get("udfs"), list | tuple):
        given["udfs"] = list(map(absolute, given["udfs"]))
    if isinstance(given.get("tools"), Mapping):
        tools = {name: t if isinstance(t, Mapping) else {"openapi": t} for name, t in given["tools"].items()}
        given["tools"] = {name: {**t, "openapi": absolute(t.get("openapi", ""))} for name, t in tools.items()}
    entry = settings.table("synths").get(str(synth))
    if entry is None or not isinstance(base := as_object(entry), dict):
        return {"entry": {"file": absolute(synth), **given}, "folder": str(settings.cwd)}
    for key in ("tools", "model_config"):
        if isinstance(base.get(key), dict) and key in given:
            given[key] = base[key] | given[key]
    return {"entry": base | given, "folder": str(entry.file.parent)} if given else None


def name_of_file(file: Path, settings: Settings) -> str | None:
    """Return the name of the first configured synth whose definition is this file."""
    for name, entry in settings.table("synths").items():
        value = as_object(entry)
        if isinstance(value, dict) and entry.path(str(value.get("file"))).resolve() == file.resolve():
            return name
    return None


def entry_of(source: Mapping[str, Any]) -> Entry:
    """Return a source as a config entry."""
    return Entry(source["entry"], Path(source["folder"]) / ".synapserc")


def read_definition_text(source: Mapping[str, Any]) -> str:
    """Read the definition file of a source. This blocks."""
    return read_text(entry_of(source).path(str(source["entry"].get("file"))), MAX_BYTES)


def load_source(name: str, source: Mapping[str, Any], settings: Settings, text: str) -> SynthConfig:
    """Load what `source_of` described, with `text` as its definition. This blocks."""
    return _load(name, entry_of(source), settings, f'Synth "{name}"', text, source)


def load_entry(name: str, entry: Entry, settings: Settings) -> SynthConfig:
    """Load a configured synth, or raise `ConfigError`. This blocks."""
    where = f'{entry.file}: synth "{name}"'
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,49}", name):
        raise ConfigError(f"{where}: a name is up to 50 letters, digits, hyphens and underscores.")
    return _load(name, entry, settings, where)


def load_tools(entry: Entry, settings: Settings, where: str) -> list[Tool]:
    """Load an entry's services. This blocks."""
    tools = _checked(as_object(entry), _KEYS, where).get("tools", {})
    return [_tool(name, given, entry, settings, where) for name, given in tools.items()]


def load_functions(entry: Entry) -> dict[str, Udf]:
    """Import an entry's UDFs. This blocks."""
    files = as_object(entry).get("udfs", [])
    paths = [entry.path(str(file)) for file in ([files] if isinstance(files, str) else files)]
    return {name: function for path in paths for name, function in load_udfs(path).items()}


def _load(
    name: str, entry: Entry, settings: Settings, where: str, text: str | None = None, source: Any = None
) -> SynthConfig:
    value = _checked(as_object(entry), _KEYS, where)
    if "file" not in value:
        raise ConfigError(f'{where} needs a "file".')
    if value.get("role", "admin") not in ROLES:
        raise ConfigError(f'{where}: "role" must be one of {", ".join(ROLES)}.')
    for tool in (tools := load_tools(entry, settings, where)):
        require_server(tool)
    store = settings.expand(value.get("store", ""), where)
    if store and store != MEMORY and "://" not in store:
        store = str(entry.path(store))
    options = {key: value[key] for key in _OPTIONS if key in value}
    if "rag" in value:
        options["rag_runner"] = load_rag(entry.path(value["rag"]))
    return SynthConfig(
        name,
        path := entry.path(value["file"]),
        load_definition(path, value.get("model_config"), text),
        tools,
        load_functions(entry),
        ObjectStore(store or settings.home / "synths" / name),
        role_of(entry),
        value.get("agent", True),
        options,
        source,
    )


def _tool(name: str, given: Any, entry: Entry, settings: Settings, where: str) -> Tool:
    where = f'{where}, tool "{name}"'
    given = _checked({"openapi": given} if isinstance(given, str) else given, _TOOL_KEYS, where)
    spec, base_url = (settings.expand(given.get(key, ""), where) for key in ("openapi", "base_url"))
    if not spec and not base_url:
        raise ConfigError(f'{where} needs "openapi" or "base_url".')
    credentials = {key: value for key, value in given.items() if key not in ("openapi", "base_url")}
    for key, value in credentials.items():
        if isinstance(value, dict):
            credentials[key] = value = {name: str(text) for name, text in value.items()}
        settings.expand(str(value), where)  # Names an unset variable now. The client fills them in.
    return tool_from(name, spec, entry.file.parent, base_url, **credentials)


def _checked(value: Any, keys: Mapping[str, Any], where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ConfigError(f"{where} must be text, or an object with keys among: {', '.join(keys)}.")
    for key, item in value.items():
        if key not in keys:
            raise ConfigError(f'{where} has an unknown key "{key}". Use: {", ".join(keys)}.')
        if not isinstance(item, keys[key]):
            raise ConfigError(f'{where}: "{key}" must be {_KIND_NAMES[keys[key]]}.')
    return value
