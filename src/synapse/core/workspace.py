"""The workspace of a run."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from synapse.settings.layers import repository_root


@dataclass(frozen=True)
class Workspace:
    """The host and the git root, else the working directory."""

    host: str
    root: Path
    #: Where relative paths start.
    cwd: Path

    @staticmethod
    def find(host: str, cwd: Path) -> Workspace:
        return Workspace(host, repository_root(cwd), cwd)

    @property
    def id(self) -> str:
        return f"{self.host}:{self.root}"
