"""Runs a checked command in the sandbox, and records what it changes."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from synapse.cartridges.coding import commits, editable_installs, file_walker, staging
from synapse.cartridges.coding.authorship import attribute
from synapse.cartridges.coding.change_detection import Snapshot
from synapse.cartridges.coding.changes import Change, ChangeLog
from synapse.cartridges.coding.hidden_paths import git_folders
from synapse.cartridges.coding.interrupts import to_completion
from synapse.cartridges.coding.invocation import Invocation
from synapse.cartridges.coding.read_log import ReadLog
from synapse.cartridges.coding.repository import Repository
from synapse.cartridges.coding.sandbox import Sandbox, SandboxSession
from synapse.cartridges.coding.write_monitor import CONFIG_NAMES, WriteMonitor
from synapse.core import Context
from synapse.core.threads import in_thread
from synapse.errors import ToolError
from synapse.policy.processes import ProcessResult


@dataclass
class CommandRun:
    """One run of one command line."""

    context: Context
    session: SandboxSession
    invocation: Invocation
    #: For the model and the user.
    notes: list[str] = field(default_factory=list)
    monitor: WriteMonitor | None = None
    #: False only if it is known to have changed nothing but caches.
    changed: bool = False
    #: The files that it changed, as the model may see them. Those that git ignores come last.
    files: list[str] = field(default_factory=list)
    #: Its id as a background process, if it is still running when its result is returned.
    process_id: int | None = None

    async def run(self, **options: Any) -> ProcessResult:
        """Run it. `options` are those of `SandboxSession.run`."""
        words, env = await in_thread(self.invocation.program, self.context.scope)
        done = await self.session.run(
            words, cwd=self.invocation.folder, env=env, monitor=self.monitor, **options
        )
        if done.code and done.stderr.startswith(("bwrap: ", "launcher: ")):
            fault = done.stderr.partition(": ")[2].strip()
            hint = (
                ". If it links to a toolchain elsewhere, the user can add that to SYNAPSE_SANDBOX_READ_PATHS."
            )
            raise ToolError(
                f"The sandbox could not start the command: {fault}" + hint * ("No such file" in fault)
            )
        return done


class ChangeRecorder:
    """Logs the files and commits that a command changes."""

    def __init__(self, sandbox: Sandbox, changes: ChangeLog, reads: ReadLog) -> None:
        self._sandbox = sandbox
        self._changes = changes
        self._reads = reads

    async def foreign_files(self, context: Context, invocation: Invocation) -> list[str]:
        """Return the files with someone else's changes that a command would commit."""
        if not commits.commits_in(invocation.script.commands):
            return []
        folders = await in_thread(git_folders, context.scope.workspace.root)
        if not folders:
            return []
        repository = Repository(self._sandbox, await self._sandbox.plain_session())
        changes = await self._changes.of_conversation(context)
        return await commits.foreign_files(repository, changes, invocation.script.commands)

    async def reverts_own_changes(self, context: Context, invocation: Invocation) -> bool:
        """Return whether all that a command discards is this conversation's own uncommitted changes."""
        destructive = [each for each in invocation.script.commands if each[0].effect == "destructive"]
        paths = [commits.restored_paths(*each) for each in destructive]
        if (
            invocation.script.doubt
            or not all(paths)
            or not await in_thread(git_folders, context.scope.workspace.root)
        ):
            return False
        repository = Repository(self._sandbox, await self._sandbox.plain_session())
        changes = await self._changes.of_conversation(context)
        return await commits.hold_only_own_changes(repository, changes, [p for each in paths for p in each])

    @contextlib.asynccontextmanager
    async def recording(self, execution: CommandRun, *, quiet: bool = False) -> AsyncIterator[None]:
        """Record what the execution changes inside this block. With `quiet`, no diffs are shown."""
        context, invocation, sandbox = execution.context, execution.invocation, self._sandbox
        if invocation.effect == "read":
            yield
            return
        repository, head = Repository(sandbox, execution.session), None
        if any(command.effect != "read" for command in invocation.git_commands):
            head = await repository.commit_id()
        approved = await self.foreign_files(context, invocation)
        missing_config, snapshot = await in_thread(sandbox.missing_config), None
        sources = await in_thread(editable_installs.named_sources, context.scope)
        if await sandbox.can_monitor():
            execution.monitor = WriteMonitor(context.scope, invocation.named_paths)
        else:
            snapshot = await Snapshot.begin(sandbox, () if invocation.runs_code else invocation.named_paths)

        async def finish() -> None:
            changes = await (snapshot.end() if snapshot else self._stop_monitor(execution))
            if snapshot and snapshot.missed:
                execution.notes.append(f"{snapshot.missed} changed files are too large to keep for undo.")
            if execution.session.prefix:
                await in_thread(editable_installs.distrust_new_sources, context.scope, sources)
            # A config file that the user has created meanwhile is theirs.
            spared = {*CONFIG_NAMES} - execution.monitor.config_written if execution.monitor else set()
            made = [path for path in missing_config if path.name not in spared]
            execution.notes += await in_thread(sandbox.quarantine, made)
            changes = [change for change in changes if change.path not in made or change.path.exists()]
            if head is not None and await repository.commit_id() != head:
                changes = await self._with_commits(execution, repository, changes, head, approved)
            execution.changed |= bool(changes or invocation.git_commands or not execution.monitor)
            execution.changed |= bool(execution.monitor and execution.monitor.changed_packages)
            paths = {change.path for change in changes if change.kind == "file" and not change.is_folder}
            scope = context.scope
            ignored = await in_thread(file_walker.ignored_among, scope, paths)
            execution.files = [
                scope.shown(path)
                for path in sorted(paths, key=lambda path: (path in ignored, path))
                if not scope.concealment(str(path), by_content=False)
            ]
            await self.store(context, changes, quiet=quiet)

        staged = staging.recording(self._changes, context.run.id, repository)
        try:
            async with contextlib.nullcontext() if head is None else staged:
                yield
        finally:
            await to_completion(finish())

    async def store(self, context: Context, changes: Sequence[Change], *, quiet: bool) -> None:
        """Log a command's changes. With `quiet`, no diffs are shown."""
        if changes:
            await (
                self._changes.add(context.run.id, changes)
                if quiet
                else self._changes.record(context, changes, brief=True)
            )
            await self._reads.follow(context, changes)

    async def _stop_monitor(self, execution: CommandRun) -> list[Change]:
        assert execution.monitor
        changes, shown = await in_thread(execution.monitor.stop), execution.context.scope.shown
        for path, reason in list(execution.monitor.blocked.items())[:3]:
            execution.notes.append(
                f"The command was stopped from changing {shown(path)}, which cannot be kept for undo ({reason}). "
                "To remove it use delete_file, which asks the user."
            )
        return changes

    async def _with_commits(
        self,
        execution: CommandRun,
        repository: Repository,
        changes: list[Change],
        head: str,
        approved: list[str],
    ) -> list[Change]:
        """Add the commits that a command made to its changes, or drop the files that git checked out."""
        now, start = await repository.commit_id(), await repository.start_of_commits(head)
        # A switch or a pull: restoring those files would only make them differ from the new commit.
        if start != head:
            dirty = await repository.status()
            names = {*await repository.changed_between(head, start)} - {
                *dirty,
                *await repository.changed_between(start, now),
            }
            switched = {repository.root / name for name in names}
            # Git silently overwrites an ignored file, and has no copy of it.
            tracked = {repository.root / name for name in await repository.changed_between(head, "")}
            changes = [c for c in changes if c.path not in switched or (c.before and c.path not in tracked)]
        if start == now:
            return changes
        if execution.monitor and start == head:
            known = [
                *await self._changes.of_conversation(execution.context),
                *(c for c in changes if c.certain),
            ]
            names = {*await repository.changed_between(start, now)} - {*approved}
            if foreign := names - {*(await attribute(repository, known, names, start)).own}:
                await repository.move_branch(start)
                execution.notes.append(
                    f"The commit was taken back, because it held changes that are not yours: "
                    f"{commits.listed(repository, foreign)}. Commit with the git tool, which leaves them out."
                )
                return changes
        return [*changes, Change.commit(repository.root, start, now)]
