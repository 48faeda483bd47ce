"""`mcp_config.json`. An entry is checked when its server is needed, so a wrong one does not stop the rest."""

from __future__ import annotations

import contextlib
import hashlib
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from synapse.core.callers import ROLES, Role
from synapse.core.registry import CORE
from synapse.core.tools import EFFECTS, Effect, Place
from synapse.errors import ConfigError
from synapse.policy.secrets import Secrets, is_secret
from synapse.settings import Settings
from synapse.settings.files import read_json

MAX_SERVERS = 200
_LONGEST_PREFIX = 32
_CHOICES = {"effect": EFFECTS, "role": ROLES}
_MIXED_CASE = {key.lower(): key for key in ("mcpServers", "serverUrl", "httpUrl")}
#: `${NAME}`, and other clients' `${env:NAME}` and `${NAME:-default}`. An `${input:name}` is never set.
_VARIABLE = re.compile(r"\$\{(?:env:)?(input:[\w-]+|\w+)(?::-([^}]*))?\}")


def identifier(text: str, longest: int, *, unique: bool = False) -> str:
    """Text as a name that models and functions can use. One that had to be cut ends in a digest."""
    name = re.sub(r"[^A-Za-z0-9_]+", "_", text).strip("_")
    if unique or not name or len(name) > longest:
        name = f"{name[: longest - 7]}_{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:6]}"
    return name


@dataclass(frozen=True)
class Rule:
    """What the config says of a tool. None leaves it to the server's hint, or to the default."""

    effect: Effect | None = None
    role: Role | None = None
    hidden: bool = False


@dataclass(frozen=True)
class ServerConfig:
    """One server, checked, with `${NAME}` filled."""

    name: str
    prefix: str
    file: Path
    place: Place
    #: The program and its arguments; empty for a server at a URL.
    command: tuple[str, ...]
    cwd: Path
    sse: bool
    timeout: float
    startup_timeout: float
    default: Rule
    rules: Mapping[str, Rule]
    url: str = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)

    def rule(self, tool: str) -> Rule:
        """For each of effect and role: the tool's own entry, else the first pattern's, else the server's."""
        patterns = sorted(self.rules, key=lambda pattern: pattern != tool)
        found = [self.rules[pattern] for pattern in patterns if fnmatchcase(tool, pattern)] + [self.default]
        effect = next((rule.effect for rule in found if rule.effect), None)
        return Rule(effect, next((rule.role for rule in found if rule.role), None), found[0].hidden)


@dataclass(frozen=True)
class ServerEntry:
    """One item of `mcpServers`, as it was written."""

    name: str
    prefix: str
    file: Path
    value: Any = field(repr=False)

    @property
    def where(self) -> str:
        return f'{self.file}: server "{self.name}"'

    def register_secrets(self, settings: Settings, secrets: Secrets) -> None:
        """Has the entry's credentials masked wherever they turn up."""
        for table in ("env", "headers"):
            given = self.value.get(table) if isinstance(self.value, dict) else None
            for key, text in given.items() if isinstance(given, dict) else ():
                if key.lower() in ("authorization", "cookie") or is_secret(key.replace("-", "_"), str(text)):
                    filled = _VARIABLE.sub(lambda m: settings.get(m[1]) or m[2] or "", str(text))
                    secrets.add(filled.rpartition(" ")[2])

    def parse(self, settings: Settings) -> ServerConfig:
        """The entry, or a `ConfigError` that names the key at fault. Other clients' keys are ignored."""
        value = self.value
        if not isinstance(value, dict) or bool(value.get("command")) == bool(_url_of(value)):
            raise ConfigError(f'{self.where} must be an object with either "command" or "url".')

        def variable(match: re.Match[str]) -> str:
            if (found := settings.get(match[1]) or match[2]) is None:
                raise ConfigError(f"{self.where} needs {match[1]}, which is not set.")
            return found

        def text(key: str, item: Any) -> str:
            if not isinstance(item, str | int | float) or "\0" in str(item):
                raise ConfigError(f'{self.where}: "{key}" must hold only text.')
            return _VARIABLE.sub(variable, str(item).lower() if isinstance(item, bool) else str(item))

        def table(key: str) -> dict[str, str]:
            return {name: text(key, item) for name, item in self._of_kind(key, dict).items()}

        cwd = self.file.parent / Path(text("cwd", value.get("cwd") or "")).expanduser()
        url = text("url", _url_of(value)).strip()
        env, headers = table("env"), {name: item.strip() for name, item in table("headers").items()}
        command: list[str] = []
        if url and not re.match(r"https?://[^/\s]", url, re.IGNORECASE):
            raise ConfigError(f'{self.where}: "url" must start with http:// or https://.')
        if not url:
            command = self._program(text("command", value["command"]).strip(), cwd, env.get("PATH"))
            command += [text("args", item) for item in self._of_kind("args", list)]
        for name, item in headers.items():
            if not (name + item).isascii() or not (name + item).isprintable():
                raise ConfigError(f"{self.where}: the {name} header must be one line of ASCII.")
        in_project = self.file.parent != settings.config_home
        return ServerConfig(
            name=self.name,
            prefix=self.prefix,
            file=self.file,
            place="workspace" if in_project else "anywhere" if url else "host",
            command=tuple(command),
            cwd=cwd,
            sse=str(value.get("type") or value.get("transport")).lower() == "sse",
            timeout=self._seconds("timeout", settings.agent.tool_timeout),
            startup_timeout=self._seconds("startup_timeout", 60),
            default=self._rule(value),
            rules={pattern: self._tool_rule(pattern, rule) for pattern, rule in self._tool_rules().items()},
            url=url,
            env=env,
            headers=headers,
        )

    def given_roles(self) -> list[str]:
        """Globs of the tools to which the owner has given a role in so many words."""
        if not isinstance(self.value, dict):
            return []
        if "role" in self.value:
            return [f"{self.prefix}__*"]
        rules = self.value.get("tools")
        return [
            f"{self.prefix}__{re.sub(r'[^A-Za-z0-9_*?]+', '_', pattern)}"
            for pattern, rule in (rules.items() if isinstance(rules, dict) else ())
            if isinstance(rule, dict) and "role" in rule
        ]

    def _of_kind(self, key: str, kind: type) -> Any:
        item = self.value.get(key) or kind()
        if not isinstance(item, kind):
            raise ConfigError(f'{self.where}: "{key}" must be {"a list" if kind is list else "an object"}.')
        return item

    def _program(self, command: str, cwd: Path, path: str | None) -> list[str]:
        if not cwd.is_dir():
            raise ConfigError(f'{self.where}: "cwd" is {cwd}, which is not a folder.')
        is_path = "/" in command
        if found := shutil.which(cwd / Path(command).expanduser() if is_path else command, path=path):
            return [str(found)]
        hint = "Install it, or give its full path."
        if " " in command:
            hint = f'"command" is the program alone; put its arguments in "args": {shlex.quote(command)}.'
        elif is_path:
            hint = "Check the path, and that the file is executable."
        raise ConfigError(f"{self.where}: cannot run {command}. {hint}")

    def _seconds(self, key: str, default: float) -> float:
        if (given := self.value.get(key)) is None:
            return default
        with contextlib.suppress(ValueError):
            if 0 < (seconds := float(str(given))) < 1e9:
                return seconds
        raise ConfigError(f'{self.where}: "{key}" must be a number of seconds above 0.')

    def _tool_rules(self) -> dict[str, Any]:
        if isinstance(listed := self.value.get("tools"), list):  # Other clients' form: the tools to offer.
            return {**{str(name): True for name in listed}, **({} if "*" in listed else {"*": False})}
        return dict(self._of_kind("tools", dict))

    def _tool_rule(self, pattern: str, rule: Any) -> Rule:
        if isinstance(rule, bool):
            return Rule(hidden=not rule)
        if not isinstance(rule, dict) or not rule.keys() <= _CHOICES.keys():
            raise ConfigError(
                f'{self.where}: tool "{pattern}" must be false, or an object with "effect" or "role".'
            )
        return self._rule(rule)

    def _rule(self, given: Mapping[str, Any]) -> Rule:
        chosen: dict[str, Any] = {key: str(given[key]).strip().lower() for key in _CHOICES if key in given}
        for key, choice in chosen.items():
            if choice not in _CHOICES[key]:
                raise ConfigError(f'{self.where}: "{key}" must be one of {", ".join(_CHOICES[key])}.')
        return Rule(**chosen)


def _respelled(value: Any) -> Any:
    """An object's own keys in their usual letter case. Passed over, `"Disabled": true` would start a server."""
    if not isinstance(value, dict):
        return value
    return {_MIXED_CASE.get(key.lower(), key.lower()): item for key, item in value.items()}


def _url_of(value: Mapping[str, Any]) -> Any:
    return value.get("url") or value.get("serverUrl") or value.get("httpUrl") or ""


def _is_off(value: Mapping[str, Any]) -> bool:
    return str(value.get("disabled")).lower() == "true" or str(value.get("enabled")).lower() == "false"


def read_entries(settings: Settings) -> list[ServerEntry]:
    """The enabled servers of the trusted files. Where two files name the same one, the first wins."""
    written: dict[str, tuple[Path, Any]] = {}
    for file in settings.mcp_files:
        data = _respelled(read_json(file))
        servers = data.get("mcpServers", data.get("servers", None if data.keys() - {"$schema"} else {}))
        if not isinstance(servers, dict):
            raise ConfigError(f'{file} must look like {{"mcpServers": {{"name": {{"command": "…"}}}}}}.')
        if len(servers) > MAX_SERVERS:
            raise ConfigError(f"{file} has more than the limit of {MAX_SERVERS} servers.")
        for name, value in servers.items():
            written.setdefault(name.strip(), (file, _respelled(value)))
    entries: dict[str, ServerEntry] = {}
    for name, (file, value) in written.items():
        if isinstance(value, dict) and _is_off(value):
            continue
        spelled = name if re.match(r"[^A-Za-z0-9]*[A-Za-z]", name) and name != CORE else f"mcp_{name}"
        prefix = re.sub("__+", "_", identifier(spelled, _LONGEST_PREFIX))
        if prefix in entries:
            raise ConfigError(
                f'{file}: servers "{entries[prefix].name}" and "{name}" both name their tools {prefix}__…. '
                "Rename one."
            )
        entries[prefix] = ServerEntry(name, prefix, file, value)
    return list(entries.values())
