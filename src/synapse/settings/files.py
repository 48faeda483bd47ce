"""Read `.env`, `.synapserc` and other files that users write by hand."""

from __future__ import annotations

import io
import json
from pathlib import Path
from typing import Any

from synapse.errors import ConfigError

MAX_CONFIG_BYTES = 1_000_000

_RC_VARIABLES = {
    "scope": {
        "paths": "SYNAPSE_SCOPE_PATHS",
        "deny_paths": "SYNAPSE_DENY_PATHS",
        "allow_paths": "SYNAPSE_ALLOW_PATHS",
        "allow_commands": "SYNAPSE_ALLOW_COMMANDS",
        "deny_commands": "SYNAPSE_DENY_COMMANDS",
        "allow_network": "SYNAPSE_ALLOW_NETWORK",
        "builtin_commands": "SYNAPSE_BUILTIN_COMMANDS",
        "shell": "SYNAPSE_SHELL",
    },
    "defaults": {
        "provider": "LLM_PROVIDER",
        "model": "LLM_MODEL",
        "mode": "SYNAPSE_MODE",
        "max_iterations": "SYNAPSE_MAX_ITERATIONS",
        "max_tokens": "LLM_MAX_TOKENS",
        "timeout": "LLM_TIMEOUT",
    },
}
#: Top-level keys whose objects go to the package that they configure, through `Settings.table`.
RC_TABLES = ("cartridges", "synths")


def read_text(path: Path, limit: int = MAX_CONFIG_BYTES) -> str:
    """Read a hand-written file. A BOM and CRLF are accepted; anything but UTF-8 is an error."""
    try:
        if path.stat().st_size > limit:
            raise ConfigError(f"{path} is larger than the limit of {limit:,} bytes.")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.") from None
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise ConfigError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.")
    return text


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object from a file, leaving out the keys that start with `//`."""
    text = read_text(path)

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise ConfigError(f'{path}: "{key}" is given twice in one object. Merge the two.')
            if not key.startswith("//"):
                found[key] = value
        return found

    try:
        data = json.loads(text if text.strip() else "{}", object_pairs_hook=members)
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"{path}, line {error.lineno}, column {error.colno}: {error.msg}. The file is JSON: straight "
            'double quotes, no trailing commas, and comments only as keys that start with "//".'
        ) from None
    except RecursionError:
        raise ConfigError(f"{path} is nested too deeply.") from None
    if not isinstance(data, dict):
        raise ConfigError(f"{path} must hold one JSON object.")
    return data


def read_env(path: Path) -> tuple[dict[str, Any], list[str]]:
    """Return the variables of a `.env` file, and a warning for each line that is not one.

    `${NAME}` is not expanded: a stranger's file could copy the user's secrets into a model's name.
    """
    from dotenv.parser import parse_stream

    values: dict[str, Any] = {}
    warnings = []
    for binding in parse_stream(io.StringIO(read_text(path))):
        if binding.error or (binding.key and binding.value is None):
            blank_lines = len(binding.original.string) - len(binding.original.string.lstrip("\n"))
            warnings.append(f"{path}, line {binding.original.line + blank_lines}: not NAME=value; skipped.")
        elif binding.key and binding.value and not binding.value.startswith("# "):
            values[binding.key.upper()] = binding.value
    return values, warnings


def read_rc(path: Path) -> tuple[dict[str, Any], dict[str, dict[str, Any]], list[str]]:
    """Read a `.synapserc` into variables, tables and warnings about unknown keys."""
    values: dict[str, Any] = {}
    tables = {}
    unknown = []
    for key, section in read_json(path).items():
        name = key.strip().lower()
        if name not in (*_RC_VARIABLES, *RC_TABLES, "taskmodels"):
            if name != "$schema":
                unknown.append(key)
            continue
        if not isinstance(section, dict):
            raise ConfigError(f'{path}: "{key}" must be an object.')
        if name in RC_TABLES:
            tables[name] = {item: _switch(value) for item, value in section.items()}
            continue
        for item, value in section.items():
            if name == "taskmodels":
                values[f"SYNAPSE_TASK_MODEL_{item.strip().upper()}"] = value
            elif variable := _RC_VARIABLES[name].get(item.strip().lower()):
                values[variable] = value
            else:
                unknown.append(f"{key}.{item}")
    return values, tables, [f'{path}: unknown key "{key}"; skipped.' for key in unknown]


def _switch(value: Any) -> Any:
    """Read a quoted "true" or "false" as a boolean, so that it is not taken for a file's name."""
    return (
        {"true": True, "false": False}.get(value.strip().lower(), value) if isinstance(value, str) else value
    )
