"""Read and add to `mcp_config.json`, in the forms that VS Code, Cursor and Claude Desktop write."""

from __future__ import annotations

import json
import os
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from synapse.cartridges.mcp.entry import ServerEntry, identifier, url_of
from synapse.core.registry import CORE
from synapse.errors import ConfigError
from synapse.settings import Settings
from synapse.settings.files import read_text

MAX_SERVERS = 200
_LONGEST_PREFIX = 32
_MIXED_CASE = {key.lower(): key for key in ("mcpServers", "serverUrl", "httpUrl", "envFile")}
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*|/\*[\s\S]*?(?:\*/|\Z))")
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[]}}])")


def read_config(settings: Settings) -> tuple[list[ServerEntry], list[str]]:
    """Return the enabled servers of the trusted files, and each file's fault. The first file to name one wins."""
    written: dict[str, tuple[Path, Any, list[Any]]] = {}
    faults = []
    for file in settings.mcp_files:
        try:
            servers, inputs = read_servers(file)
        except ConfigError as error:
            faults.append(str(error))
            continue
        for name, value in servers.items():
            written.setdefault(name.strip(), (file, _respelled(value), inputs))
    entries: dict[str, ServerEntry] = {}
    for name, (file, value, inputs) in written.items():
        if isinstance(value, dict) and _is_off(value):
            continue
        prefix = prefix_of(name)
        if other := entries.get(prefix):
            faults.append(
                f'{file}: servers "{other.name}" and "{name}" both name their tools {prefix}__…. Rename one.'
            )
        else:
            entries[prefix] = ServerEntry(name, prefix, file, value, inputs)
    return list(entries.values()), faults


def read_entries(settings: Settings) -> list[ServerEntry]:
    """Return the enabled servers of the trusted files that can be read."""
    return read_config(settings)[0]


def prefix_of(name: str) -> str:
    """Return what a server's tool names start with."""
    spelled = name if re.match(r"[^A-Za-z0-9]*[A-Za-z]", name) and name != CORE else f"mcp_{name}"
    return re.sub("__+", "_", identifier(spelled, _LONGEST_PREFIX))


def read_servers(file: Path) -> tuple[dict[str, Any], list[Any]]:
    """Read a file's servers and VS Code's `inputs`, as they are written."""
    return _parse(read_text(file), file)


def add_servers(file: Path, servers: Mapping[str, Any]) -> None:
    """Insert servers into a file, which need not exist. The rest of its text, comments included, is kept."""
    text = read_text(file) if file.exists() else ""
    existing, _ = _parse(text, file)
    if taken := [name for name in servers if prefix_of(name) in map(prefix_of, existing)]:
        raise ConfigError(
            f'{file} already has a server named "{taken[0]}". Edit it there, or use another name.'
        )
    if not _plain_json(text).strip():
        text += "{}\n"
    added = textwrap.indent(json.dumps(servers, indent=2, ensure_ascii=False)[2:-2], "  ")
    plain = _plain_json(text)
    places = [(m.end(), added, "  ") for m in re.finditer(r'"(mcpServers|servers)"\s*:\s*\{', plain, re.I)]
    for place, members, indent in [*places, (plain.index("{") + 1, f'  "mcpServers": {{\n{added}\n  }}', "")]:
        ending = f"\n{indent}" if plain[place:].lstrip().startswith("}") else ","
        changed = f"{text[:place]}\n{members}{ending}{text[place:]}"
        if _parse(changed, file)[0].keys() >= {*servers, *existing}:
            _write(file.resolve(), changed)
            return
    raise ConfigError(f'Cannot add "{next(iter(servers))}" to {file}. Add it by hand.')


def _write(file: Path, text: str) -> None:
    """Replace a file atomically. A new one is private, because headers and variables may hold keys."""
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.touch(mode=file.stat().st_mode & 0o777 if file.exists() else 0o600)
        draft.write_text(text, encoding="utf-8")
        draft.replace(file)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise ConfigError(f"Cannot write {file}: {error.strerror}.") from None


def _plain_json(text: str) -> str:
    """Blank out comments and trailing commas. Every other character keeps its line and column."""
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda m: re.sub(r"[^\n]", " ", m[0]) if m[1] else m[0], text)
    return text


def _parse(text: str, file: Path) -> tuple[dict[str, Any], list[Any]]:
    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise ConfigError(f'{file}: "{key}" is given twice in one object. Merge the two.')
            if not key.startswith("//"):
                found[key] = value
        return found

    try:
        data = _respelled(json.loads(_plain_json(text).rstrip() or "{}", object_pairs_hook=members))
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"{file}, line {error.lineno}, column {error.colno}: {error.msg}. The file is JSON, with straight "
            "double quotes."
        ) from None
    except RecursionError:
        raise ConfigError(f"{file} is nested too deeply.") from None
    if isinstance(data, dict) and isinstance(data.get("mcp"), dict):  # VS Code's settings.json.
        data = _respelled(data["mcp"])
    servers = None
    if isinstance(data, dict):
        # Claude Desktop's file has other settings, and may have no servers.
        servers = data.get("mcpServers", data.get("servers", None if _has_stray_server(data) else {}))
    if not isinstance(servers, dict):
        raise ConfigError(f'{file} must look like {{"mcpServers": {{"name": {{"command": "…"}}}}}}.')
    if len(servers) > MAX_SERVERS:
        raise ConfigError(f"{file} has more than the limit of {MAX_SERVERS} servers.")
    return servers, data["inputs"] if isinstance(data.get("inputs"), list) else []


def _has_stray_server(node: Any, depth: int = 2) -> bool:
    """Tell whether a server's keys stand where no client looks for them."""
    if not isinstance(node, dict):
        return False
    nested = depth and any(_has_stray_server(item, depth - 1) for item in node.values())
    return bool(node.get("command") or url_of(node) or nested)


def _respelled(value: Any) -> Any:
    """Put an object's keys in their usual letter case, so that `"Disabled": true` is not ignored."""
    if not isinstance(value, dict):
        return value
    return {_MIXED_CASE.get(key.lower(), key.lower()): item for key, item in value.items()}


def _is_off(value: Mapping[str, Any]) -> bool:
    return str(value.get("disabled")).lower() == "true" or str(value.get("enabled")).lower() == "false"
