"""Decides which files tools may read and write."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

from synapse.core.workspace import Workspace
from synapse.errors import BadArguments, ConfigError, Denied
from synapse.policy.secrets import has_secret_name, is_secret_file
from synapse.settings import Settings

MAX_PATH_CHARS = 4096
#: Files that set Synapse up wherever they lie, and so are never written.
OWN_CONFIG = (".synapserc", "mcp_config.json")
ALLOW_HINT = "The user can allow it with SYNAPSE_ALLOW_PATHS, or scope.allow_paths in .synapserc."

_SECRET = "is a secret file"
_OUTSIDE = "is outside the scope"
_GITS = re.compile(r"/(\.git|\.gitconfig|\.config/git)(/|$)", re.IGNORECASE)
_NAMED_BY_GIT = re.compile(r'^\s*(hooksPath|path)\s*=\s*"?([^"\n#;]*[^"\s#;])', re.IGNORECASE | re.MULTILINE)


class Scope:
    """The workspace, or the configured folders, less secret files, denied patterns and Synapse's own data."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.workspace = Workspace.find(settings.host, settings.cwd)
        roots = [self._root(path) for path in settings.scope.paths] or [self.workspace.root]
        if narrower := [self._root(path) for path in settings.narrowing.get("SYNAPSE_SCOPE_PATHS", ())]:
            roots = [p for p in narrower if inside(p, roots)] + [p for p in roots if inside(p, narrower)]
        self.roots: tuple[Path, ...] = tuple(dict.fromkeys(roots))
        #: Secret files that the user has allowed by name.
        self.allowed = frozenset(str(self.absolute(path)) for path in settings.scope.allow_paths)
        hidden = [Path(f"{settings.db_path}{end}") for end in ("", "-wal", "-shm")]
        for home in dict.fromkeys((settings.home, settings.config_home)):
            # Hiding the whole of a home that holds the workspace would leave nothing to work on.
            shared = inside(self.workspace.cwd, [home])
            hidden += [home / "trusted", home / "config.json", home / "mcp_state"] if shared else [home]
        self._hide(hidden)

    def _hide(self, paths: Iterable[Path]) -> None:
        #: Synapse's own data, which no tool sees.
        self.hidden: tuple[Path, ...] = tuple(paths)
        self._hidden_prefixes = tuple(f"{path}/" for path in self.hidden)

    def revealing(self, path: Path) -> Scope:
        """Return a copy that does not hide those of Synapse's own folders that contain `path`."""
        scope = copy.copy(self)
        scope._hide(hidden for hidden in self.hidden if hidden not in path.parents)
        return scope

    def _root(self, path: str) -> Path:
        return self.absolute(re.sub(r"(/\*\*?)+$", "", path) or "/")  # People write `src/**` for `src`.

    def absolute(self, path: str | Path) -> Path:
        """Resolve `~`, `..` and links in a path from the working directory, without checking the scope."""
        if len(str(path)) > MAX_PATH_CHARS:
            raise BadArguments(f"The path is longer than the limit of {MAX_PATH_CHARS:,} characters.")
        try:
            real = os.path.realpath(self.workspace.cwd / os.path.expanduser(path))
            # At a loop of links `realpath` gives up, and only tidies the rest: `loop/../link` stays a link.
            if os.path.realpath(real) == real:
                return Path(real)
        except ValueError:
            pass
        raise BadArguments(f"{str(path)!r} is not a valid path.")

    def resolve(self, path: str | Path, *, write: bool = False, also: Sequence[Path] = ()) -> Path:
        """Return the real path, or raise `Denied`. `also` are further folders that this tool may use."""
        real = self.absolute(path)
        # A link named `.env` is a secret, whatever its target is called.
        named = has_secret_name(PurePath(path)) and str(real) not in self.allowed
        if named and is_secret_file(self.workspace.cwd / os.path.expanduser(path)):
            raise Denied(f"{path} is a secret file. {ALLOW_HINT}")
        if reason := self.refusal(real, write=write, also=also):
            hint = f" {ALLOW_HINT}" * (reason == _SECRET)
            if real.parent == Path("/tmp") and reason.startswith(_OUTSIDE) and not (also or real.exists()):
                hint = " Keep scratch files in the scope." if write else " If a command wrote it, use `cat`."
            raise Denied(f"{path} {reason}.{hint}")
        return real

    def refusal(self, real: Path | str, *, write: bool = False, also: Sequence[Path] = ()) -> str | None:
        """Return why a resolved path is refused, or None."""
        path = str(real)
        if reason := self.concealment(path):
            return reason
        if not inside(path, (*self.roots, *also)):
            return f"{_OUTSIDE} ({', '.join(map(str, (*self.roots, *also))) or 'empty'})"
        if not write:
            return None
        if os.path.basename(path).lower() in OWN_CONFIG or inside(path, self.own_config):
            return "is Synapse's own config"
        if _GITS.search(path) or inside(path, self.git_config()):
            return "is git's own data, hooks or config"
        return None

    def is_secret(self, path: str, *, by_content: bool = True) -> bool:
        """Return whether a resolved path is a secret file that the user has not allowed."""
        return is_secret_file(path, by_content=by_content) and path not in self.allowed

    def concealment(self, path: str, *, by_content: bool = True) -> str | None:
        """Return why a resolved path is hidden from every tool, inside the scope or out of it, or None."""
        if self.is_secret(path, by_content=by_content):
            return _SECRET
        if f"{path}/".startswith(self._hidden_prefixes):
            return "is Synapse's own data"
        return "matches a denied path" if self.denies(path) else None

    def shown(self, real: Path | str) -> str:
        """Format a resolved path for display: relative to the working directory, if it is near."""
        path, cwd = str(real), f"{self.workspace.cwd}/"
        if path.startswith(cwd):
            return path[len(cwd) :]
        return os.path.relpath(path, cwd) if inside(path, [self.workspace.root]) else path

    @cached_property
    def own_config(self) -> tuple[Path, ...]:
        """The config files in use, and the code and specs that they load, which run outside the sandbox."""
        files = list(self.settings.files)
        for entry in self.settings.table("cartridges").values():
            named = entry.value.get("openapi") if isinstance(entry.value, dict) else entry.value
            if isinstance(named, str) and entry.path(named).is_file():
                files.append(entry.path(named))
        return tuple(file.resolve() for file in files)

    def git_config(self) -> list[Path]:
        """Hook folders and included config files that the repository keeps outside `.git`."""
        root = self.workspace.root
        try:
            text = (root / ".git" / "config").read_text(encoding="utf-8", errors="replace")
        except OSError:
            return []
        found = [
            self.absolute((root / ".git" if key.lower() == "path" else root) / os.path.expanduser(value))
            for key, value in _NAMED_BY_GIT.findall(text)
        ]
        # Husky's generated `.husky/_` only passes on to the hooks beside it.
        return [path.parent if path.name == "_" else path for path in found if path != root]

    @cached_property
    def _patterns(self) -> Any:
        import pathspec

        # Every source adds to these, so `!` in a stranger's file must not take a denial back.
        lines = [
            re.sub(r"^\./", "/", os.path.expanduser(line))
            for line in self.settings.scope.deny_paths
            if not line.startswith("!")
        ]
        try:
            return pathspec.GitIgnoreSpec.from_lines(lines)
        except ValueError as error:
            raise ConfigError(f"SYNAPSE_DENY_PATHS: {error}.") from None

    def denies(self, path: str, is_folder: bool | None = None) -> bool:
        """Return whether a resolved path matches one of the user's denied patterns."""
        if not self.settings.scope.deny_paths:
            return False
        end = "/" if (os.path.isdir(path) if is_folder is None else is_folder) else ""
        bases = {f"{base}/" for base in (self.workspace.root, self.workspace.cwd)}
        if any(self._patterns.match_file(path[len(b) :] + end) for b in bases if path.startswith(b)):
            return True
        # From the top, `build` would also match a folder that the whole workspace lies in.
        above = inside(path, [self.workspace.root]) and self._patterns.match_file(f"{self.workspace.root}/")
        return not above and bool(self._patterns.match_file(path + end))


def inside(path: Path | str, folders: Iterable[Path | str]) -> bool:
    """Return whether a resolved path is one of the folders, or under one."""
    text = f"{path}/"
    return any(text.startswith(f"{str(folder).rstrip('/')}/") for folder in folders)
