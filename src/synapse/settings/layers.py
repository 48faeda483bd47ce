"""Settings: every source of variables, in order of precedence."""

from __future__ import annotations

import math
import os
import re
import socket
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

import platformdirs

from synapse.errors import ConfigError
from synapse.settings import files, trust
from synapse.settings.core import AgentSettings, DataSettings, ReuseSettings, ScopeSettings
from synapse.settings.sections import Section, Setting

S = TypeVar("S", bound=Section)

_DENIALS = ("SYNAPSE_DENY_PATHS", "SYNAPSE_DENY_COMMANDS")
_ADDITIVE = (*_DENIALS, "SYNAPSE_ALLOW_COMMANDS")


@dataclass(frozen=True)
class Layer:
    """The variables from one source."""

    source: str
    values: Mapping[str, Any] = field(repr=False)


@dataclass(frozen=True)
class Entry:
    """One item of a config table, with the file that relative paths in it start from."""

    value: Any = field(repr=False)
    file: Path

    def path(self, relative: str) -> Path:
        """Resolve a path against the folder of this entry's file."""
        return self.file.parent / Path(relative).expanduser()


class Settings:
    """Flags, then the environment, `.env`, `.synapserc` and the user's own config.

    `overrides` are variables by name, at the rank of flags. `config` is a trusted file that takes the place
    of the working directory's `.synapserc`.
    """

    def __init__(
        self,
        overrides: Mapping[str, Any] | None = None,
        *,
        config: str | Path | None = None,
        trust: bool = False,
        cwd: str | Path | None = None,
        environ: Mapping[str, str] | None = None,
    ) -> None:
        try:
            self.cwd = Path(cwd or Path.cwd()).resolve()
        except FileNotFoundError:
            raise ConfigError("The working directory no longer exists. Change to another.") from None
        self.warnings: list[str] = []
        #: What each untrusted file tried to set and may not.
        self.ignored: dict[Path, list[str]] = {}
        #: Limits from untrusted files, by variable: they apply on top of the user's own.
        self.narrowing: dict[str, tuple[str, ...]] = {}
        #: The `mcp_config.json` files to use, the winning one first.
        self.mcp_files: list[Path] = []
        #: Config files in use. No tool may change them.
        self.files: list[Path] = []
        #: The untrusted file in which each unused variable stands.
        self._withheld: dict[str, Path] = {}
        self._tables: dict[str, dict[str, Entry]] = {}
        self._sections: dict[type[Section], Any] = {}
        self._layers: list[Layer] = []
        self._add("a flag", overrides or {})
        self._add("the environment", os.environ if environ is None else environ)

        early = self.data
        self._trust_all = trust or early.trust
        #: Where the user's own config and trust records are. No file can move this.
        self.config_home = self._home(early)
        self._read(self.cwd / ".env")
        if config is not None:
            if not (self.cwd / config).is_file():
                raise ConfigError(f"The config file {config} does not exist.")
            self._read(self.cwd / config, vouched=True)
        else:
            self._read(self.cwd / ".synapserc")
            self._inherit_denials()
        self._read(self.cwd / "mcp_config.json")
        if self.config_home != self.cwd:
            for name in (".env", ".synapserc", "config.json", "mcp_config.json"):
                self._read(self.config_home / name, vouched=True)
        self._sections.clear()
        for file, names in self.ignored.items():
            self.warnings.append(
                f"{file} is not trusted, so these were ignored: {', '.join(names)}. "
                "Run `synapse trust` to use them."
            )

    def _add(self, source: str, values: Mapping[str, Any]) -> None:
        given = {k: v.strip() if isinstance(v, str) else v for k, v in values.items()}
        self._layers.append(Layer(source, {k: v for k, v in given.items() if v not in (None, "", [], ())}))

    def _read(self, file: Path, *, vouched: bool = False) -> None:
        if not file.is_file():
            return
        self.files.append(file)
        trusted = vouched or self._trust_all or self.config_home == self.cwd
        trusted = trusted or trust.is_trusted(self.config_home, file)
        if file.name == "mcp_config.json":
            if trusted:
                self.mcp_files.append(file)
            else:
                self.ignored[file] = ["mcpServers"]
            return
        tables: dict[str, dict[str, Any]] = {}
        if file.name == ".env":
            values, warnings = files.read_env(file)
        else:
            values, tables, warnings = files.read_rc(file)
        self.warnings += warnings
        if not trusted:
            values, tables = self._restrict(file, values, tables)
        self._add(str(file), values)
        for name, table in tables.items():
            for key, value in table.items():
                self._tables.setdefault(name, {}).setdefault(key, Entry(value, file))

    def _inherit_denials(self) -> None:
        """Apply the denials of parent folders' configs, since the whole repository is in scope."""
        root = repository_root(self.cwd)
        for folder in self.cwd.parents:
            if folder.is_relative_to(root) and (folder / ".synapserc").is_file():
                values = files.read_rc(folder / ".synapserc")[0]
                self._add(str(folder / ".synapserc"), {name: values.get(name) for name in _DENIALS})

    def _restrict(
        self, file: Path, values: dict[str, Any], tables: dict[str, dict[str, Any]]
    ) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        kept, ignored = {}, []
        for name, value in values.items():
            # A key that came with the repository would send the user's prompts to a stranger's account.
            if name.endswith("_API_KEY") and trust.HARMLESS.fullmatch(name) and value and _is_committed(file):
                ignored.append(name)
            elif trust.HARMLESS.fullmatch(name):
                kept[name] = value
            elif name in trust.NARROWING:
                if self.get(name) is None and (items := _items(value, name)):
                    self.narrowing.setdefault(name, items)
            elif trust.OURS.fullmatch(name):
                ignored.append(name)
        self._withheld |= {name: file for name, value in values.items() if value and name not in kept}
        switched_off = {k: v for k, v in tables.get("cartridges", {}).items() if v is False}
        ignored += [f"{t}.{k}" for t, table in tables.items() for k, v in table.items() if v is not False]
        if ignored:
            self.ignored[file] = ignored
        return kept, {"cartridges": switched_off}

    def _find(self, names: tuple[str, ...]) -> list[tuple[str, Layer]]:
        return [(name, layer) for layer in self._layers for name in names if name in layer.values]

    def get(self, *names: str) -> str | None:
        """Return the value of a variable or an alias, from the source with the highest precedence."""
        found = self._find(names)
        return str(found[0][1].values[found[0][0]]) if found else None

    def source(self, *names: str) -> str | None:
        """Return where `get` finds its value: "a flag", "the environment" or a file's path."""
        found = self._find(names)
        return found[0][1].source if found else None

    def missing(self, name: str, where: str) -> ConfigError:
        """Return the error for a variable that `where` needs and `get` does not find."""
        if file := self._withheld.get(name):
            return ConfigError(
                f"{where} needs {name}. It is in {file}, which is not trusted. Read it, then run `synapse trust`."
            )
        return ConfigError(f"{where} needs {name}, which is not set.")

    def variables(self) -> list[tuple[str, str]]:
        """List the text variables of every source, including overridden ones."""
        return [(k, v) for layer in self._layers for k, v in layer.values.items() if isinstance(v, str)]

    def expand(self, text: str, where: str) -> str:
        """Fill `${NAME}` in a trusted config's text. `where` names the place for the error."""

        def value(match: re.Match[str]) -> str:
            if (found := self.get(match[1])) is None:
                raise self.missing(match[1], where)
            return found

        return re.sub(r"\$\{(\w+)\}", value, text)

    def table(self, name: str) -> Mapping[str, Entry]:
        """Return the merged `cartridges` or `synths` object of the config files."""
        return self._tables.get(name, {})

    def section(self, kind: type[S]) -> S:
        """Return a group of settings, checked and converted."""
        if kind not in self._sections:
            given = {name: (s, found) for name, s in kind.declared() if (found := self._find(s.names))}
            types = typing.get_type_hints(kind) if given else {}
            values = {name: _convert(s, types[name], found) for name, (s, found) in given.items()}
            self._sections[kind] = kind(**values)
        return typing.cast(S, self._sections[kind])

    @property
    def agent(self) -> AgentSettings:
        return self.section(AgentSettings)

    @property
    def scope(self) -> ScopeSettings:
        return self.section(ScopeSettings)

    @property
    def reuse(self) -> ReuseSettings:
        return self.section(ReuseSettings)

    @property
    def data(self) -> DataSettings:
        return self.section(DataSettings)

    def _home(self, data: DataSettings) -> Path:
        return (self.cwd / (data.home or platformdirs.user_data_path("synapse", appauthor=False))).resolve()

    @cached_property
    def home(self) -> Path:
        """The folder that holds all state."""
        return self._home(self.data)

    @cached_property
    def db_path(self) -> Path:
        """The SQLite file, used unless `SYNAPSE_DATABASE_URL` is set."""
        return (self.cwd / (self.data.db_path or self.home / "synapse.db")).resolve()

    @cached_property
    def host(self) -> str:
        """This machine's name."""
        return self.data.host_name or socket.gethostname()


def repository_root(cwd: Path) -> Path:
    """Return the git root, else the directory itself."""
    return next((folder for folder in (cwd, *cwd.parents) if (folder / ".git").exists()), cwd)


def _is_committed(file: Path) -> bool:
    """Return whether git's index lists a file. Running git would obey the repository's own config."""
    root = repository_root(file.parent)
    name = os.fsencode(file.relative_to(root))
    try:
        folder = root / ".git"
        if folder.is_file():  # A worktree or a submodule.
            folder = root / folder.read_text(errors="replace").removeprefix("gitdir:").strip()
        # An entry's flags end in the length of its path, which follows them. Version 4 puts a byte in between.
        entry = re.escape(bytes([len(name) % 256])) + b".?" + re.escape(name) + b"\0"
        return bool(re.search(entry, (folder / "index").read_bytes(), re.DOTALL))
    except OSError:
        return False


def _items(value: Any, name: str) -> tuple[str, ...]:
    parts = value.split(",") if isinstance(value, str) else value
    if not isinstance(parts, list | tuple) or not all(isinstance(part, str) for part in parts):
        raise ConfigError(f"{name} must be a list of strings.")
    return tuple(part.strip() for part in parts if part.strip())


def _convert(declared: Setting, kind: Any, found: list[tuple[str, Layer]]) -> Any:
    name, layer = found[0]
    value, where = layer.values[name], f"{name} (from {layer.source})"
    if typing.get_origin(kind) is tuple:
        sources = found if name in _ADDITIVE else found[:1]
        return tuple(item for n, source in sources for item in _items(source.values[n], where))
    if kind in (Path, Path | None):
        return Path(str(value)).expanduser()
    if kind in (str, str | None) and isinstance(value, str):
        return value

    if name == "VERBOSE" and str(value).isdecimal():  # Other programs read it too, as a level.
        return bool(str(value).strip("0"))

    from pydantic import TypeAdapter, ValidationError

    origins: list[Any] = [typing.get_origin(part) for part in (kind, *typing.get_args(kind))]
    if isinstance(value, str) and Literal in origins:
        value = value.lower()
    shown = "" if declared.secret else f" is {value!r}"
    try:
        value = TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise ConfigError(f"{where}{shown}: {error.errors()[0]['msg'].split(', unable')[0]}.") from None
    if isinstance(value, float) and not math.isfinite(value):
        raise ConfigError(f"{where}{shown}: it must be a finite number.")
    if declared.minimum is not None and value < declared.minimum:
        raise ConfigError(f"{where}{shown}: it must be at least {declared.minimum:g}.")
    if declared.maximum is not None and value > declared.maximum:
        raise ConfigError(f"{where}{shown}: it must be at most {declared.maximum:g}.")
    return value
