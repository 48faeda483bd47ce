"""Routes that list the files that a run changed in the server's workspace, and undo or redo those changes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from fastapi import APIRouter, Body

from synapse.cartridges.coding import undo
from synapse.cartridges.coding.changes import FileDiff, changed_files, is_undone
from synapse.core import Caller
from synapse.errors import NotFound
from synapse.frontends.web.dependencies import Admin, RuntimeDep
from synapse.runs.sessions import ENDED
from synapse.server.jobs import Conflict
from synapse.server.runtime import Runtime

router = APIRouter(prefix="/runs/{run_id}", tags=["runs"])

MAX_FILES = 200
MAX_DIFF_CHARS = 50_000

Force = Annotated[bool, Body(embed=True, description="Put files back even over later edits.")]


@dataclass(frozen=True)
class RunChanges:
    """A run's changes that are in effect. `more` counts the files past the limit. If `undone`, it can be redone."""

    files: list[FileDiff]
    more: int
    undone: bool


@router.get("/changes")
async def list_changes(run_id: str, runtime: RuntimeDep, caller: Admin) -> RunChanges:
    """List the files that a run changed, each with its diff. For admins."""
    await runtime.find(run_id, caller)
    synapse = runtime.synapse
    files = await changed_files(synapse.db, synapse.scope, synapse.secrets, run_id)
    shown = [replace(each, diff=_cut(each.diff)) for each in files[:MAX_FILES]]
    return RunChanges(shown, len(files) - len(shown), await is_undone(synapse.db, synapse.scope, run_id))


@router.post("/undo")
async def undo_run(run_id: str, runtime: RuntimeDep, caller: Admin, force: Force = False) -> undo.UndoReport:
    """Take back a run's file changes and commits. `kept` names what was left alone, and why. For admins."""
    return await _reverse("undo", runtime, run_id, caller, force)


@router.post("/redo")
async def redo_run(run_id: str, runtime: RuntimeDep, caller: Admin, force: Force = False) -> undo.UndoReport:
    """Bring back what an undo removed. For admins."""
    return await _reverse("redo", runtime, run_id, caller, force)


async def _reverse(
    verb: Literal["undo", "redo"], runtime: Runtime, run_id: str, caller: Caller, force: bool
) -> undo.UndoReport:
    synapse, action = runtime.synapse, undo.undo if verb == "undo" else undo.redo
    if (await runtime.find(run_id, caller)).status not in ENDED:
        raise Conflict(f"Run {run_id} has not ended. Wait for it, or cancel it first.")
    report = await action(synapse.db, synapse.scope, run_id, force=force)
    if report is None:
        raise NotFound(f"Run {run_id} has no changes to {verb}.")
    files = [*report.restored, *report.removed][:MAX_FILES]
    await synapse.audit.record_change(caller, synapse.settings.host, f"run.{verb}", run=run_id, files=files)
    return report


def _cut(diff: str) -> str:
    return diff if len(diff) <= MAX_DIFF_CHARS else f"{diff[:MAX_DIFF_CHARS]}\n[The diff goes on.]\n"
