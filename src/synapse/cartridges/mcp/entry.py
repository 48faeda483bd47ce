"""One server's entry in `mcp_config.json`. It is checked when first needed, so a wrong one stops no other."""

from __future__ import annotations

import contextlib
import hashlib
import io
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from synapse.core.callers import ROLES, Role
from synapse.core.tools import EFFECTS, Effect, Place
from synapse.errors import ConfigError
from synapse.policy.secrets import Secrets, is_secret
from synapse.settings import Settings
from synapse.settings.files import read_text

_CHOICES = {"effect": EFFECTS, "role": ROLES}
#: `${NAME}`, and other clients' `${env:NAME}`, `${NAME:-default}`, `${input:id}` and `${/}`.
_VARIABLE = re.compile(r"\$\{(env:)?(input:[^}]+|\w+|/)(?::-([^}]*))?\}")


def identifier(text: str, longest: int, *, unique: bool = False) -> str:
    """Convert text to a name that models and functions can use. A name that had to be cut ends in a digest."""
    name = re.sub(r"[^A-Za-z0-9_]+", "_", text).strip("_")
    if unique or not name or len(name) > longest:
        name = f"{name[: longest - 7]}_{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:6]}"
    return name


@dataclass(frozen=True)
class ToolRule:
    """What the config says of a tool. None leaves it to the server's hint, or to the default."""

    effect: Effect | None = None
    role: Role | None = None
    hidden: bool = False


@dataclass(frozen=True)
class OAuthConfig:
    """The entry's `oauth` object. Most servers need none of it."""

    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    issuer: str = ""
    redirect_uri: str = ""
    scopes: tuple[str, ...] = ()
    client_credentials: bool = False
    resource: str = ""
    allow_insecure_http: bool = False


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
    default: ToolRule
    rules: Mapping[str, ToolRule]
    url: str = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    oauth: OAuthConfig
    #: Holds OAuth tokens and the last tool lists.
    state_folder: Path

    @property
    def listing_file(self) -> Path:
        """Where the last tool list is saved. A change to the entry changes the file's name."""
        identity = repr((self.command, self.cwd, self.url, self.env, self.headers))
        return self.state_folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.json"

    def login_command(self, scopes: Sequence[str] = ()) -> str:
        flags = [word for scope in scopes for word in ("--scope", scope)]
        return shlex.join(["synapse", "mcp", "login", self.name, *flags])

    def rule(self, tool: str) -> ToolRule:
        """Take a tool's effect and role from its own rule, else the first matching pattern, else the server."""
        patterns = sorted(self.rules, key=lambda pattern: pattern != tool)
        found = [self.rules[pattern] for pattern in patterns if fnmatchcase(tool, pattern)] + [self.default]
        effect = next((rule.effect for rule in found if rule.effect), None)
        return ToolRule(effect, next((rule.role for rule in found if rule.role), None), found[0].hidden)


@dataclass(frozen=True)
class ServerEntry:
    """One item of `mcpServers`, as it was written."""

    name: str
    prefix: str
    file: Path
    value: Any = field(repr=False)
    #: The file's `inputs`, which VS Code would prompt for.
    inputs: Sequence[Any] = ()

    @property
    def where(self) -> str:
        return f'{self.file}: server "{self.name}"'

    def register_secrets(self, settings: Settings, secrets: Secrets) -> None:
        """Register the entry's credentials for masking."""
        if not isinstance(self.value, dict):
            return
        hidden = [f"${{input:{each.get('id')}}}" for each in self._inputs() if each.get("password")]
        for table in map(self.value.get, ("env", "headers", "oauth", "auth")):
            for key, text in table.items() if isinstance(table, dict) else ():
                name = re.sub(r"-|(?<=[a-z])(?=[A-Z])", "_", key)
                if key.lower() in ("authorization", "cookie") or is_secret(name, str(text)):
                    hidden.append(str(text))
        for text in hidden:
            with contextlib.suppress(ConfigError):
                secrets.add(self._fill(text, settings).rpartition(" ")[2])
        with contextlib.suppress(ConfigError):
            for name, text in self._env_file(settings).items():
                if is_secret(name, text):
                    secrets.add(text)

    def _inputs(self) -> list[dict[str, Any]]:
        own = self.value.get("inputs")
        return [each for each in (own if isinstance(own, list) else self.inputs) if isinstance(each, dict)]

    def _fill(self, text: str, settings: Settings) -> str:
        """Replace each variable in a value, or raise `ConfigError` for one that is not set."""

        def variable(match: re.Match[str]) -> str:
            name, default = match[2], match[3]
            if not match[1] and (editor := _editor_variable(name, settings)):
                return editor
            if name.startswith("input:"):
                key = name.removeprefix("input:")
                default = next(
                    (each.get("default") for each in self._inputs() if each.get("id") == key), None
                )
                name = f"MCP_INPUT_{re.sub(r'[^A-Za-z0-9]+', '_', key).upper()}"
            if (found := settings.get(name) or default) is None:
                raise settings.missing(name, self.where)
            return str(found)

        return _VARIABLE.sub(variable, text)

    def _env_file(self, settings: Settings) -> dict[str, str]:
        if not (given := self.value.get("envFile")):
            return {}
        from dotenv import dotenv_values

        text = read_text(self.file.parent / Path(self._fill(str(given), settings)).expanduser())
        values = dotenv_values(stream=io.StringIO(text), interpolate=False)
        return {name: value for name, value in values.items() if value is not None}

    def _oauth(self, settings: Settings) -> OAuthConfig:
        """Read `oauth`, or Cursor's `auth`. `client_id`, `clientId` and `CLIENT_ID` are the same key."""
        table = self.value.get("oauth") or self.value.get("auth")
        given = {k.replace("_", "").lower(): v for k, v in table.items()} if isinstance(table, dict) else {}

        def text(key: str) -> str:
            item = given.get(key) or ""
            return self._fill(
                " ".join(map(str, item)) if isinstance(item, list) else str(item), settings
            ).strip()

        port = text("callbackport")
        config = OAuthConfig(
            text("clientid"),
            text("clientsecret"),
            text("issuer"),
            text("redirecturi") or (port and f"http://localhost:{port}/callback"),
            tuple(text("scopes").split()),
            text("grant") == "client_credentials",
            text("resource"),
            text("allowinsecurehttp").lower() == "true",
        )
        if config.client_credentials and not (config.client_id and config.client_secret and config.issuer):
            raise ConfigError(f'{self.where}: that grant needs "client_id", "client_secret" and "issuer".')
        return config

    def parse(self, settings: Settings) -> ServerConfig:
        """Check the entry and fill its variables. A `ConfigError` names the key at fault."""
        value = self.value
        if not isinstance(value, dict) or bool(value.get("command")) == bool(url_of(value)):
            raise ConfigError(f'{self.where} must be an object with either "command" or "url".')

        def text(key: str, item: Any) -> str:
            if not isinstance(item, str | int | float) or "\0" in str(item):
                raise ConfigError(f'{self.where}: "{key}" must hold only text.')
            return self._fill(str(item).lower() if isinstance(item, bool) else str(item), settings)

        def table(key: str) -> dict[str, str]:
            return {
                name: text(key, item) for name, item in self._of_kind(key, dict).items() if item is not None
            }

        cwd = self.file.parent / Path(text("cwd", value.get("cwd") or "")).expanduser()
        url = text("url", url_of(value)).strip()
        env = self._env_file(settings) | table("env")
        headers = {name: item.strip() for name, item in table("headers").items()}
        command: list[str] = []
        if url and not re.match(r"https?://[^/\s]", url, re.IGNORECASE):
            raise ConfigError(f'{self.where}: "url" must start with http:// or https://.')
        if not url:
            command = self._program(text("command", value["command"]).strip(), cwd, env.get("PATH"))
            command += [text("args", item) for item in self._of_kind("args", list)]
        for name, item in headers.items():
            if not (name + item).isascii() or not (name + item).isprintable():
                raise ConfigError(f"{self.where}: the {name} header must be one line of ASCII.")
        in_project = self.file.parent != settings.config_home or "${workspace" in str(value)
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
            oauth=self._oauth(settings),
            state_folder=settings.home / "mcp_state",
        )

    def given_roles(self) -> list[str]:
        """Return globs of the tools to which the entry gives a role explicitly."""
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

    def _tool_rule(self, pattern: str, rule: Any) -> ToolRule:
        if isinstance(rule, bool):
            return ToolRule(hidden=not rule)
        if not isinstance(rule, dict) or not rule.keys() <= _CHOICES.keys():
            raise ConfigError(
                f'{self.where}: tool "{pattern}" must be false, or an object with "effect" or "role".'
            )
        return self._rule(rule)

    def _rule(self, given: Mapping[str, Any]) -> ToolRule:
        chosen: dict[str, Any] = {key: str(given[key]).strip().lower() for key in _CHOICES if key in given}
        for key, choice in chosen.items():
            if choice not in _CHOICES[key]:
                raise ConfigError(f'{self.where}: "{key}" must be one of {", ".join(_CHOICES[key])}.')
        return ToolRule(**chosen)


def url_of(value: Mapping[str, Any]) -> Any:
    """Return an entry's URL, under any of the keys that clients use for it."""
    return value.get("url") or value.get("serverUrl") or value.get("httpUrl") or ""


def _editor_variable(name: str, settings: Settings) -> str | None:
    """Return one of the variables that VS Code and Cursor predefine."""
    if name == "userHome":
        return str(Path.home())
    folders = dict.fromkeys(("workspaceFolder", "workspaceRoot", "cwd"), str(settings.cwd))
    return {**folders, "workspaceFolderBasename": settings.cwd.name, "pathSeparator": "/", "/": "/"}.get(name)
