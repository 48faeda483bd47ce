"""The `git` tool. Files that the scope refuses are never shown, staged or committed."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Literal

from synapse.cartridges.coding import commits, file_walker, staging
from synapse.cartridges.coding.changes import Change, ChangeLog
from synapse.cartridges.coding.hidden_paths import git_folders
from synapse.cartridges.coding.mounts import Access
from synapse.cartridges.coding.repository import Repository
from synapse.cartridges.coding.sandbox import Sandbox
from synapse.cartridges.coding.write_monitor import WriteMonitor
from synapse.core import Assessment, Context
from synapse.core.threads import in_thread
from synapse.errors import BadArguments, Denied
from synapse.policy.command_policy import CommandRules
from synapse.policy.scope import Scope, inside

Action = Literal["status", "diff", "staged", "add", "commit", "log", "undo", "branch", "stash"]

#: The git subcommand behind each action, for the user's lists of allowed and denied commands.
_COMMANDS = {"staged": "diff", "undo": "reset"}
_NAMES_AT_ONCE = 500


class Git:
    """The `git` tool and its assessment."""

    def __init__(self, sandbox: Sandbox, changes: ChangeLog) -> None:
        self._sandbox = sandbox
        self._changes = changes

    async def assess(self, context: Context, arguments: dict[str, Any]) -> Assessment:
        scope, action = context.scope, arguments["action"]
        _chosen(scope, arguments["files"])
        rules = CommandRules.of(scope.settings)
        words = ["git", _COMMANDS.get(action, action)]
        rules.screen(words)
        if _only_reads(action, arguments["message"]):
            return Assessment("read")
        if action == "commit" and await self.is_set_up(context):
            call = await self._call(context, arguments["message"], arguments["files"], writes=False)
            if foreign := (await call.plan_commit()).foreign:
                names = commits.listed(call.repository, foreign)
                return Assessment(
                    "destructive",
                    reason=f"It would commit changes that this conversation did not make: {names}.",
                )
        try:
            rules.check(" ".join(words))
        except Denied:
            return Assessment("write", reason=f"{' '.join(words)} is not among the allowed commands.")
        obstacle = await self._sandbox.obstacle()
        if obstacle != "" and await in_thread(_has_hooks, scope):
            return Assessment("write", reason=f"The repository's hooks will run with no sandbox: {obstacle}.")
        return Assessment("write", asks=False)

    async def git(
        self,
        context: Context,
        action: Action,
        message: str | None = None,
        files: list[str] | str | None = None,
    ) -> str:
        """Use git: status, diff, log, or commit your own changes with a message. files narrows any action.

        undo takes back the last commit. branch switches to the one named in message. stash takes "pop" or "list".
        """
        scope = context.scope
        if not await self.is_set_up(context):
            raise BadArguments(f"{scope.workspace.root} is not a git repository. Run `git init` with bash.")
        call = await self._call(context, message, files, writes=not _only_reads(action, message))
        missing = await in_thread(self._sandbox.missing_config)
        try:
            output: str = await getattr(call, action)()
        finally:
            await in_thread(self._sandbox.quarantine, missing)
        return output.rstrip("\n")

    async def is_set_up(self, context: Context) -> bool:
        """Return whether the workspace is a repository."""
        return bool(await in_thread(git_folders, context.scope.workspace.root))

    async def _call(
        self, context: Context, message: str | None, files: list[str] | str | None, *, writes: bool
    ) -> _Call:
        repository = Repository(self._sandbox, await self._sandbox.session(Access(writes=writes, git=True)))
        places = _chosen(context.scope, files)
        return _Call(context, repository, self._changes, (message or "").strip(), places, bool(files))


@dataclass(frozen=True)
class _Call:
    """One call to the tool, with a method for each action."""

    context: Context
    repository: Repository
    changes: ChangeLog
    message: str
    #: The absolute paths that it is about: those given, or the scope.
    places: list[str]
    narrowed: bool

    def _refusal(self, name: str) -> str | None:
        return self.context.scope.refusal(self.repository.root / name)

    def _concerns(self, name: str) -> bool:
        return inside(self.repository.root / name, self.places) and not self._refusal(name)

    async def _changed(self) -> dict[str, str]:
        """Return the two-letter state of each changed file that the call is about."""
        return {
            name: state for name, state in (await self.repository.status()).items() if self._concerns(name)
        }

    def _shown(self, name: str) -> str:
        return self.context.scope.shown(self.repository.root / name)

    async def status(self) -> str:
        branch = (await self.repository.run("status", "--porcelain", "--branch", "-uno")).partition("\n")[0]
        lines = [f"{state} {self._shown(name)}" for name, state in sorted((await self._changed()).items())]
        return "\n".join([branch, *(lines or ["Nothing to commit: the working tree is clean."])])

    async def diff(self, *options: str) -> str:
        names = list(filter(self._concerns, await self.repository.differing(*options)))
        plain = ("diff", "--no-ext-diff", "--no-textconv", "--no-renames", *options, "--")
        batches = [names[n : n + _NAMES_AT_ONCE] for n in range(0, len(names), _NAMES_AT_ONCE)]
        text = "".join([await self.repository.run(*plain, *batch) for batch in batches])
        new = (
            []
            if options
            else [self._shown(n) for n, state in (await self._changed()).items() if state == "??"]
        )
        return (text or "No changes.\n") + (f"Untracked: {', '.join(sorted(new))}" if new else "")

    async def staged(self) -> str:
        return await self.diff("--cached")

    async def log(self) -> str:
        if not await self.repository.commit_id():
            return "No commits yet."
        places = self.places if self.narrowed else []
        return await self.repository.run(
            "log", "-20", "--date=short", "--format=%h %ad %an: %s", "--", *places
        )

    async def add(self) -> str:
        changed = await self._changed()
        if not changed:
            return "Nothing to stage. Ignored and refused files are left out."
        async with staging.recording(self.changes, self.context.run.id, self.repository):
            await self.repository.stage(changed)
        return f"Staged {', '.join(map(self._shown, sorted(changed)))}."

    async def plan_commit(self) -> commits.CommitPlan:
        if not self.message:
            raise BadArguments("A commit needs a message.")
        repository, run_id = self.repository, self.context.run.id
        plan = await commits.plan_commit(
            repository,
            await self.changes.of_conversation(self.context),
            await self._changed(),
            named=self.narrowed,
            has_written=await self.changes.has_changes(run_id),
        )
        for name in await repository.differing("--cached") if plan.takes_staged else ():
            if reason := self._refusal(name):
                raise Denied(f"{name} is staged, and {reason}. Give the files to commit.")
        return plan

    async def commit(self) -> str:
        repository, plan = self.repository, await self.plan_commit()
        notes = []
        if plan.entangled:
            notes.append(
                f"Left out, as your lines are mixed with the user's: {commits.listed(repository, plan.entangled)}. "
                "Naming them in files asks the user."
            )
        if not (plan.whole or plan.partial or plan.takes_staged):
            raise BadArguments(" ".join(["There are no changes of yours to commit.", *notes]))
        parent = await repository.commit_id()
        has_hooks = await in_thread(_has_hooks, self.context.scope)
        monitor = (
            WriteMonitor(self.context.scope) if has_hooks and await repository.sandbox.can_monitor() else None
        )
        try:
            output = await commits.make_commit(repository, plan, self.message, monitor)
        finally:
            if monitor:
                await self.changes.record(self.context, await in_thread(monitor.stop), brief=True)
        await self.changes.record(
            self.context, [Change.commit(repository.root, parent, await repository.commit_id())]
        )
        if plan.partial:
            notes.append(
                f"The user's own lines stay uncommitted in: {commits.listed(repository, plan.partial)}"
            )
        if plan.foreign:
            notes.append(
                f"With approval, it holds others' changes to: {commits.listed(repository, plan.foreign)}"
            )
        left = set() if self.narrowed else {*await self._changed()} - {*plan.partial, *plan.entangled}
        return output + "\n".join(
            [*notes, *[f"Not committed: {commits.listed(repository, left)}"] * bool(left)]
        )

    async def undo(self) -> str:
        repository = self.repository
        if not await repository.commit_id():
            raise BadArguments("There is no commit to undo.")
        if await repository.is_pushed():
            raise BadArguments("The last commit has been pushed. Use `git revert` with bash.")
        last = await repository.run("log", "-1", "--format=%h %s")
        await repository.rewind(await repository.commit_id("HEAD~1"))
        return f"Took back {last.strip()}. Its changes are staged."

    async def branch(self) -> str:
        repository, name = self.repository, self.message
        if not name:
            return await repository.run("branch", "--list") or "No branches yet."
        if (
            name.startswith(("-", "@"))
            or (await repository.attempt("check-ref-format", "--branch", name)).code
        ):
            raise BadArguments(f"{name!r} is not a valid name for a branch.")
        if not (target := await repository.commit_id(f"refs/heads/{name}")):
            await repository.run("switch", "--no-track", "--create", name)
            return f"Created the branch {name}, and switched to it."
        self._require_writable(await repository.differing("HEAD", target))
        await repository.run("switch", "--no-overwrite-ignore", name)
        return f"Switched to the branch {name}."

    async def stash(self) -> str:
        repository = self.repository
        if self.message == "list":
            return await repository.run("stash", "list") or "Nothing is stashed."
        if self.message == "pop":
            if not await repository.commit_id("refs/stash"):
                raise BadArguments("Nothing is stashed.")
            self._require_writable(await repository.differing("refs/stash^", "refs/stash"))
            await repository.run("stash", "pop", "--quiet")
            return "Brought the stashed changes back."
        changed = [name for name, state in (await self._changed()).items() if state != "??"]
        if not changed:
            return "There are no changes to stash."
        self._require_writable(changed)
        return await repository.run_on(changed, "stash", "push", f"--message={self.message or 'Synapse'}")

    def _require_writable(self, names: list[str]) -> None:
        for name in names:
            if reason := self.context.scope.refusal(self.repository.root / name, write=True):
                raise Denied(f"That would change {name}, which {reason}.")


def _only_reads(action: str, message: str | None) -> bool:
    listing = (action, (message or "").strip()) in (("branch", ""), ("stash", "list"))
    return listing or action in ("status", "diff", "staged", "log")


def _chosen(scope: Scope, files: list[str] | str | None) -> list[str]:
    """Return the checked, absolute paths of the given files; with none, the scope."""
    if isinstance(files, str):
        files = [files] if os.path.lexists(scope.absolute(files)) else files.replace(",", " ").split()
    places = []
    for file in files or ():
        if scope.absolute(file).is_dir():
            places += file_walker.starts(scope, file)
        else:  # Git tracks a link itself, not its target.
            places += [scope.resolve(file), scope.absolute(os.path.dirname(file)) / os.path.basename(file)]
    return [str(place) for place in places or scope.roots]


def _has_hooks(scope: Scope) -> bool:
    hooks = [hook for folder in git_folders(scope.workspace.root) for hook in folder.glob("hooks/*")]
    return bool(scope.git_config()) or any(hook.suffix != ".sample" for hook in hooks)
