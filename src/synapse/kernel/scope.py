"""Which files tools may touch."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

from synapse.errors import BadArguments, Denied
from synapse.kernel.workspace import Workspace
from synapse.settings import Settings

_TEMPLATES = (".example", ".sample", ".template", ".dist", ".defaults")
_OWN_CONFIG = (".synapserc", "mcp_config.json")


def is_secret_file(path: PurePath) -> bool:
    """Whether a file is one that no tool may read, whatever the config says."""
    name = path.name.lower()
    if name == ".env" or name.startswith(".env."):
        return not name.endswith(_TEMPLATES)
    return name.endswith((".key", ".pem")) or name.startswith("credentials.") or ".ssh" in path.parts


class Scope:
    """The workspace, or the configured folders, less secret files, denied patterns and Synapse's own data."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.workspace = Workspace.find(settings.host, settings.cwd)
        roots = [self.absolute(path) for path in settings.scope.paths] or [self.workspace.root]
        if narrower := [self.absolute(path) for path in settings.narrowing.get("SYNAPSE_SCOPE_PATHS", ())]:
            roots = [p for p in narrower if _inside(p, roots)] + [p for p in roots if _inside(p, narrower)]
        self.roots: tuple[Path, ...] = tuple(dict.fromkeys(roots))
        #: Synapse's own data, which no tool sees.
        self.hidden: tuple[Path, ...] = (
            settings.home,
            settings.config_home,
            *(Path(f"{settings.db_path}{end}") for end in ("", "-wal", "-shm")),
        )

    def absolute(self, path: str | Path) -> Path:
        """The path from the working directory, with `~`, `..` and links resolved. It checks nothing."""
        try:
            return Path(os.path.realpath(self.workspace.cwd / os.path.expanduser(path)))
        except ValueError:
            raise BadArguments(f"{path!r} is not a valid path.") from None

    def resolve(self, path: str | Path, *, write: bool = False, also: Sequence[Path] = ()) -> Path:
        """The real path, or `Denied`. `also` are further folders that this tool may use."""
        real = self.absolute(path)
        if is_secret_file(PurePath(path)):
            raise Denied(f"{path} is a secret file.")
        if reason := self.refusal(real, write=write, also=also):
            raise Denied(f"{path} {reason}.")
        return real

    def refusal(self, real: Path, *, write: bool = False, also: Sequence[Path] = ()) -> str | None:
        """Why a resolved path is refused, or None."""
        if is_secret_file(real):
            return "is a secret file"
        if _inside(real, self.hidden):
            return "is Synapse's own data"
        if not _inside(real, (*self.roots, *also)):
            return f"is outside the scope ({', '.join(map(str, (*self.roots, *also))) or 'empty'})"
        if self._denies(real):
            return "matches a denied path"
        if write and (real.name.lower() in _OWN_CONFIG or real in self.settings.files):
            return "is Synapse's own config"
        if write and ".git" in (part.lower() for part in real.parts):
            return "belongs to git; use the git tool"
        return None

    @cached_property
    def _patterns(self) -> Any:
        import pathspec

        return pathspec.GitIgnoreSpec.from_lines(map(os.path.expanduser, self.settings.scope.deny_paths))

    def _denies(self, real: Path) -> bool:
        if not self.settings.scope.deny_paths:
            return False
        bases = (self.workspace.root, self.workspace.cwd, Path(real.anchor))
        end = "/" if real.is_dir() else ""
        return any(
            self._patterns.match_file(f"{real.relative_to(b)}{end}") for b in bases if b in real.parents
        )


def _inside(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
