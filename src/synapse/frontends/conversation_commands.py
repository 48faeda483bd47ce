"""/undo, /redo, /diff and /compact, for the terminal chat and for editors.

Those that change something are turns of the conversation, so that the model knows of them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from synapse.agent.compaction import summary_of
from synapse.agent.history import load_history
from synapse.cartridges.coding import undo
from synapse.cartridges.coding.changes import conversation_diffs
from synapse.core import Context, Result, RunRequest
from synapse.core.run import HandlerResult
from synapse.errors import RequestError, RunStopped
from synapse.models.messages import Message

if TYPE_CHECKING:
    from synapse.app import Synapse

Verb = Literal["undo", "redo"]
_MAX_LISTED = 50
#: For each lock file, the command that makes the installed packages match it.
_INSTALLERS = {
    "package-lock.json": "npm install",
    "pnpm-lock.yaml": "pnpm install",
    "yarn.lock": "yarn install",
    "bun.lock": "bun install",
    "uv.lock": "uv sync",
    "poetry.lock": "poetry install",
    "requirements.txt": "pip install -r requirements.txt",
    "Gemfile.lock": "bundle install",
    "composer.lock": "composer install",
}


async def reverse(synapse: Synapse, verb: Verb, session: str, typed: str) -> str:
    """Undo or redo a run of the conversation, and return the report. `typed` may hold a run's id and flags."""
    words = typed.split()
    ids = [word for word in words if word not in ("--force", "--dry-run")]
    if len(ids) > 1 or any(word.startswith("-") for word in ids):
        raise RequestError(f"Usage: /{verb} [RUN_ID] [--force] [--dry-run]")
    action, dry_run = undo.undo if verb == "undo" else undo.redo, "--dry-run" in words
    report = await action(
        synapse.db, synapse.scope, *ids, force="--force" in words, dry_run=dry_run, session_id=session
    )
    if report is None:
        return f"Nothing to {verb}."
    text = "\n".join(describe_reversal(report, verb, dry_run))

    async def record(_: Context) -> HandlerResult:
        return HandlerResult(text, source="function")

    if not dry_run:
        await synapse.execute(RunRequest(f"/{verb}", session_id=session), record)
    if any(not name.startswith("commit ") for name in report.kept):
        return f"{text}\nTo overwrite those files: /{verb} {report.run_id} --force"
    return text


def describe_reversal(report: undo.UndoReport, verb: Verb, dry_run: bool) -> list[str]:
    """Return the lines that tell the user what an undo or redo did, or would do."""
    if dry_run:
        title, restored, removed, left = f"Would {verb}", "restore", "remove", "leave"
        moved = "take back" if verb == "undo" else "bring back"
    else:
        title, restored, removed, left = f"{verb.title()}ing", "restored", "removed", "left"
        moved = "took back" if verb == "undo" else "brought back"
    lines = [f"{title}: {' '.join(report.request.split())[:100]}"]
    lines += [f"  {moved} commit {commit[:7]}" for commit in report.commits]
    for action, names in ((restored, report.restored), (removed, report.removed)):
        lines += [f"  {action} {name}" for name in names[:_MAX_LISTED]]
        lines += [f"  {action} {len(names) - _MAX_LISTED:,} more files"] * (len(names) > _MAX_LISTED)
    lines += [f"  {left} {name} alone: {reason}" for name, reason in report.kept.items()]
    for name in () if dry_run else report.restored:
        if command := _INSTALLERS.get(name.rpartition("/")[2]):
            lines.append(f"Installed packages are unchanged. To match {name}, run: {command}")
    return lines + [each.diff.rstrip("\r\n") for each in report.diffs if each.diff]


async def diff(synapse: Synapse, session: str) -> str:
    """Return a unified diff of what the conversation has changed, less what was undone."""
    return "".join(each.diff for each in await conversation_diffs(synapse.db, synapse.scope, session))


async def compact(synapse: Synapse, session: str, focus: str, model: str | None) -> Result:
    """Replace the conversation's history with a summary. `focus` says what the summary must keep."""

    async def summarise(context: Context) -> HandlerResult:
        assert context.transcript
        if not (history := await load_history(context)):
            raise RequestError("There is nothing to summarise yet.")
        wanted = context.gate.secrets.mask(focus)
        summary = await summary_of(context, await synapse.agent.model_for(context), history, wanted)
        if summary is None:
            raise RunStopped("The model gave no usable summary, so the history is kept.")
        for message in (summary, Message("assistant", "Understood.")):
            context.transcript.add_message(message.to_json())
        return HandlerResult(f"Summarised {len(history)} earlier messages.")

    return await synapse.execute(RunRequest("/compact", session_id=session, model=model), summarise)
