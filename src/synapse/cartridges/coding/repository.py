"""Runs git in the workspace's repository, inside the sandbox."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from synapse.cartridges.coding.sandbox import Sandbox, SandboxSession
from synapse.cartridges.coding.write_monitor import WriteMonitor
from synapse.errors import ToolError
from synapse.policy.processes import ProcessResult

_MAX_OUTPUT_BYTES = 400_000_000
_SECONDS = 600


@dataclass(frozen=True)
class Repository:
    """A git repository. Files are named from its root, and names are never patterns."""

    sandbox: Sandbox
    session: SandboxSession
    #: An index file to use in place of the repository's own.
    index: Path | None = None
    #: Records what git and its hooks write. A monitor serves one command.
    monitor: WriteMonitor | None = None

    @property
    def root(self) -> Path:
        return self.sandbox.scope.workspace.root

    async def attempt(self, *words: str, stdin: bytes | None = None) -> ProcessResult:
        return await self.session.run(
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
            env={"GIT_INDEX_FILE": str(self.index)} if self.index else {},
            monitor=self.monitor,
            stdin=stdin,
            errors="surrogateescape",
            limit=_MAX_OUTPUT_BYTES,
            timeout=_SECONDS,
        )

    async def run(self, *words: str, stdin: bytes | None = None) -> str:
        """Run git and return its output, or raise `ToolError` with its message."""
        done = await self.attempt(*words, stdin=stdin)
        if done.code:
            raise ToolError(
                f"git {words[0]} failed: {(done.stderr + done.stdout).strip()[-4000:] or 'timed out'}"
            )
        return done.stdout

    async def run_on(self, names: Iterable[str], *words: str) -> str:
        """Run a command on any number of files."""
        listed = b"\0".join(map(os.fsencode, names))
        return await self.run(*words, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=listed)

    async def names(self, action: str, *words: str) -> list[str]:
        """Return the items that a command lists."""
        return (await self.run(action, "-z", *words)).split("\0")[:-1]

    async def differing(self, *words: str) -> list[str]:
        """Return the files that `git diff` with these arguments would show."""
        return await self.names("diff", "--name-only", "--no-renames", *words)

    async def commit_id(self, name: str = "HEAD") -> str:
        """Return a commit's id, or nothing if there is no such commit."""
        return (await self.attempt("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")).stdout.strip()

    async def status(self) -> dict[str, str]:
        """Return the two-letter state of each file that differs from the last commit."""
        items = await self.names("status", "--porcelain", "--no-renames", "--untracked-files=all")
        return {item[3:]: item[:2] for item in reversed(items)}

    async def changed_between(self, old: str, new: str) -> list[str]:
        """Return the files that differ between two commits. An empty id is the state before the first."""
        if old and new:
            words: tuple[str, ...] = ("diff", "-z", "--name-only", "--no-renames", old, new)
        else:
            words = ("ls-tree", "-z", "-r", "--name-only", old or new)
        return (await self.attempt(*words)).stdout.split("\0")[:-1]

    async def contents(self, commit: str, names: Collection[str]) -> dict[str, bytes]:
        """Return the stored bytes of those of the files that a commit has."""
        if not (names and commit):
            return {}
        wanted, found, position = set(names), {}, 0
        items = [
            item.split("\t", 1)
            for item in (await self.attempt("ls-tree", "-z", "-r", commit)).stdout.split("\0")[:-1]
        ]
        blobs = {name: about.split()[2] for about, name in items if name in wanted and " blob " in about}
        ids = "".join(f"{blob}\n" for blob in blobs.values()).encode()
        output = (await self.run("cat-file", "--batch=%(objectsize)", stdin=ids)).encode(
            errors="surrogateescape"
        )
        for name in blobs:
            start = output.index(b"\n", position) + 1
            position = start + int(output[position:start]) + 1
            found[name] = output[start : position - 1]
        return found

    async def checked_out(self, commit: str, name: str) -> bytes:
        """Return a commit's file as a checkout would write it, after line-end conversion and filters."""
        return (await self.run("cat-file", "--filters", f"{commit}:{name}")).encode(errors="surrogateescape")

    async def contains(self, head: str, commit: str) -> bool:
        """Return whether `commit` is `head` or one of its ancestors."""
        return not (await self.attempt("merge-base", "--is-ancestor", commit, head)).code

    async def is_pushed(self, commit: str = "HEAD") -> bool:
        """Return whether a remote is known to have a commit."""
        return bool(await self.run("for-each-ref", "--count=1", f"--contains={commit}", "refs/remotes"))

    async def start_of_commits(self, earliest: str) -> str:
        """Return where the latest run of plain commits began, going back no further than `earliest`."""
        for line in (await self.attempt("reflog", "-100", "--format=%H %gs")).stdout.splitlines():
            commit, _, how = line.partition(" ")
            if commit == earliest or not how.startswith(("commit:", "commit (initial):")):
                return commit
            if how.startswith("commit (initial):"):
                return ""
        return await self.commit_id()

    async def stage(self, names: Collection[str]) -> None:
        """Stage these files as they are in the working tree, deleted ones included."""
        listed = b"".join(os.fsencode(name) + b"\0" for name in names)
        await self.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=listed)

    async def rewind(self, commit: str) -> None:
        """Point the branch at a commit, leaving files and the index alone. With no commit, it is unborn again."""
        await (
            self.run("update-ref", "-m", "reset: by Synapse", "HEAD", commit)
            if commit
            else self.run("update-ref", "-d", "HEAD")
        )

    async def move_branch(self, commit: str) -> None:
        """Point the branch at a commit and update the index to match, keeping what was staged and all files."""
        moved = {*await self.changed_between(await self.commit_id(), commit)} - {
            *await self.differing("--cached")
        }
        await self.rewind(commit)
        if moved:
            await self.run_on(moved, "reset", "--quiet")
