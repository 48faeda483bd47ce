"""Questions to git, and orders for it, inside one cell of the sandbox."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from synapse.cartridges.coding.sandbox import Cell, Sandbox
from synapse.errors import ToolError
from synapse.policy.processes import ProcessResult

_MAX_OUTPUT_BYTES = 400_000_000
_SECONDS = 600


@dataclass(frozen=True)
class Repository:
    """Names of files are from its root, and are never patterns."""

    sandbox: Sandbox
    cell: Cell

    @property
    def root(self) -> Path:
        return self.sandbox.scope.workspace.root

    async def attempt(self, *words: str, stdin: bytes | None = None) -> ProcessResult:
        return await self.cell.run(
            [
                self.sandbox.git,
                "--literal-pathspecs",
                "-c",
                "core.quotePath=false",
                "-c",
                "color.ui=false",
                *words,
            ],
            cwd=self.root,
            stdin=stdin,
            errors="surrogateescape",
            limit=_MAX_OUTPUT_BYTES,
            timeout=_SECONDS,
        )

    async def run(self, *words: str, stdin: bytes | None = None) -> str:
        """Git's output, or `ToolError` with its complaint."""
        done = await self.attempt(*words, stdin=stdin)
        if done.code:
            raise ToolError(
                f"git {words[0]} failed: {(done.stderr + done.stdout).strip()[-4000:] or 'timed out'}"
            )
        return done.stdout

    async def run_on(self, names: Iterable[str], *words: str) -> str:
        """Runs a command on any number of files."""
        listed = b"\0".join(map(os.fsencode, names))
        return await self.run(*words, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=listed)

    async def names(self, action: str, *words: str) -> list[str]:
        """The items that a command lists."""
        return (await self.run(action, "-z", *words)).split("\0")[:-1]

    async def differing(self, *words: str) -> list[str]:
        """The files that `git diff` with these arguments would show."""
        return await self.names("diff", "--name-only", "--no-renames", *words)

    async def commit_id(self, name: str = "HEAD") -> str:
        """Empty if there is no such commit."""
        return (await self.attempt("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")).stdout.strip()

    async def is_pushed(self) -> bool:
        """Whether a remote is known to have the last commit."""
        return bool(await self.run("for-each-ref", "--count=1", "--contains=HEAD", "refs/remotes"))

    async def rewind(self, commit: str) -> None:
        """Moves the branch back, leaving files and the index as they are. With no commit, it is unborn again."""
        await (self.run("reset", "--soft", commit) if commit else self.run("update-ref", "-d", "HEAD"))
