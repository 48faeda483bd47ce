"""Makes commits that hold only the conversation's changes, and checks those that commands make."""

from __future__ import annotations

import os
import re
import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from synapse.cartridges.coding.authorship import attribute
from synapse.cartridges.coding.changes import Change
from synapse.cartridges.coding.hidden_paths import git_folders
from synapse.cartridges.coding.repository import Repository
from synapse.cartridges.coding.write_monitor import WriteMonitor
from synapse.core.threads import in_thread
from synapse.policy import command_effects
from synapse.policy.command_policy import Command
from synapse.policy.scope import inside

_MAX_NAMED = 20


@dataclass
class CommitPlan:
    """What a commit would hold. Files are named from the repository's root."""

    #: Files that are committed as they are in the working tree.
    whole: list[str] = field(default_factory=list)
    #: Files of which only this content is committed.
    partial: dict[str, bytes] = field(default_factory=dict)
    #: Whether what is already staged is committed too.
    takes_staged: bool = False
    #: The files in it that hold someone else's changes. If there are any, it must ask.
    foreign: list[str] = field(default_factory=list)
    #: The files that are left out because the conversation's changes cannot be told from someone else's.
    entangled: list[str] = field(default_factory=list)


async def plan_commit(
    repository: Repository,
    changes: Sequence[Change],
    dirty: Collection[str],
    *,
    named: bool,
    has_written: bool,
) -> CommitPlan:
    """Choose what to commit of the `dirty` files. `named` says that the model chose them."""
    found, staged = await attribute(repository, changes, dirty), await repository.differing("--cached")
    if await is_merging(repository):  # The commit must hold everything that the merge brought.
        whole = list(dirty) if named else [*found.own, *found.separable]
        foreign = sorted({*staged, *whole} - {*found.own})
        return CommitPlan(whole, takes_staged=True, foreign=foreign)
    if named:
        foreign = [*found.entangled, *found.foreign]
        return CommitPlan([*found.own, *foreign], found.separable, foreign=foreign)
    if found.own or found.separable or found.entangled or has_written:
        return CommitPlan(found.own, found.separable, entangled=found.entangled)
    # With no changes of its own, the conversation can only mean the user's.
    return CommitPlan(takes_staged=True, foreign=staged) if staged else CommitPlan([*dirty], foreign=[*dirty])


async def is_merging(repository: Repository) -> bool:
    """Return whether a merge, cherry-pick or revert is waiting for its commit."""
    folders = await in_thread(git_folders, repository.root)
    marks = [folders[0] / name for name in ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")]
    return await in_thread(lambda: any(mark.exists() for mark in marks))


async def make_commit(
    repository: Repository, plan: CommitPlan, message: str, monitor: WriteMonitor | None
) -> str:
    """Commit, leaving whatever else the user has staged as it is. Return git's output.

    `monitor` records what the hooks change.
    """
    command = ("commit", f"--message={message}")
    if plan.takes_staged:
        await repository.stage(plan.whole)
        return await replace(repository, monitor=monitor).run(*command)
    index = (await in_thread(git_folders, repository.root))[0] / f"index-{uuid.uuid4().hex[:12]}"
    draft = replace(repository, index=index)
    try:
        await draft.run("read-tree", await repository.commit_id() or "--empty")
        await draft.stage([*plan.whole, *plan.partial])
        for name, content in plan.partial.items():
            blob = await draft.run("hash-object", "-w", "--stdin", f"--path={name}", stdin=content)
            mode = (await draft.names("ls-files", "--stage", "--", name))[0].split()[0]
            await draft.run("update-index", "--cacheinfo", mode, blob.strip(), name)
        output = await replace(draft, monitor=monitor).run(*command)
    finally:
        await in_thread(index.unlink, missing_ok=True)
    await repository.run_on([*plan.whole, *plan.partial], "reset", "--quiet")
    return output


def commits_in(commands: Sequence[tuple[Command, Path]]) -> bool:
    """Return whether any of the commands is `git commit`."""
    return any(c.program == "git" and command_effects.git_parts(c.words)[1] == "commit" for c, _ in commands)


async def foreign_files(
    repository: Repository, changes: Sequence[Change], commands: Sequence[tuple[Command, Path]]
) -> list[str]:
    """Return the files with someone else's changes that these commands would commit."""
    states = await repository.status()
    taken = {name for name, state in states.items() if state[0] not in " ?"}
    for command, folder in commands:
        _, action, arguments = command_effects.git_parts(command.words)
        if command.program != "git" or action not in ("add", "stage", "commit"):
            continue
        places = _pathspecs(command, folder)
        taken |= {name for name in states if inside(repository.root / name, places)}
        options = [word for word in arguments if word.startswith(("-", ":")) and " " not in word]
        if (
            action != "commit"
            and not places
            and any(re.fullmatch(r"-[^-]*A.*|--all|:/?", o) for o in options)
        ):
            taken |= set(states)
        elif not places and any(re.fullmatch(r"-[^-m]*[au].*|--(all|update)", o) for o in options):
            taken |= {name for name, state in states.items() if state != "??"}
    taken = {name for name in taken if not repository.sandbox.scope.concealment(str(repository.root / name))}
    return sorted(taken - {*(await attribute(repository, changes, taken)).own})


def restored_paths(command: Command, folder: Path) -> list[str]:
    """Return the paths of a plain `git restore PATH...` or `git checkout PATH...`, and none for any other command."""
    if command.words[:2] not in (("git", "restore"), ("git", "checkout")) or command.variables:
        return []
    names = command.words[2:]
    names = next((names[len(s) :] for s in (("HEAD", "--"), ("--",)) if names[: len(s)] == s), names)
    if not all(re.fullmatch(r"[\w./][\w./ @+-]*", name) for name in names):  # An option or a pattern.
        return []
    return [os.path.normpath(folder / name) for name in names]


async def hold_only_own_changes(
    repository: Repository, changes: Sequence[Change], paths: Sequence[str]
) -> bool:
    """Return whether each path holds changes to tracked files, all of them unstaged and the conversation's."""
    states = {
        name: state
        for name, state in (await repository.status()).items()
        if state != "??" and inside(repository.root / name, paths)
    }
    if not all(any(inside(repository.root / name, [path]) for name in states) for path in paths):
        return False
    own = (await attribute(repository, changes, states)).own
    return all(state[0] == " " and name in own for name, state in states.items())


def _pathspecs(command: Command, folder: Path) -> list[str]:
    return [os.path.normpath(folder / mention) for mention in command.mentions[1:]]


def listed(repository: Repository, names: Collection[str]) -> str:
    """Name some files for a message."""
    shown = sorted(repository.sandbox.scope.shown(repository.root / name) for name in names)
    return ", ".join(shown[:_MAX_NAMED]) + f" and {len(shown) - _MAX_NAMED:,} more" * (
        len(shown) > _MAX_NAMED
    )
