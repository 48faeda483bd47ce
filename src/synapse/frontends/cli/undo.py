"""`synapse undo` and `synapse redo`."""

from __future__ import annotations

import asyncio
from typing import Annotated

import typer

from synapse.cartridges.coding import undo as history
from synapse.frontends.cli.options import Config, Json, Trust, Verbose, load_settings, print_json
from synapse.frontends.cli.terminal import note, printable
from synapse.frontends.conversation_commands import Verb, describe_reversal
from synapse.policy.scope import Scope
from synapse.settings import Settings
from synapse.store import Database

DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the diff, and change nothing.")]


def undo(
    run: Annotated[
        str | None, typer.Argument(help="A run's id. Unset: the last run here that changed files.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Put files back even over later edits. Redo restores those.")
    ] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> int:
    """Take back the last run's file changes and commits. Your own edits stay. Exits 2 if anything is left."""
    return _run("undo", load_settings(config, trust, verbose), run, force, dry_run, as_json)


def redo(
    run: Annotated[str | None, typer.Argument(help="A run's id. Unset: the run undone last.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Put files back even over later edits. Undo restores those.")
    ] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> int:
    """Bring back what the last undo removed. Exits 2 if anything is left."""
    return _run("redo", load_settings(config, trust, verbose), run, force, dry_run, as_json)


def _run(verb: Verb, settings: Settings, run: str | None, force: bool, dry_run: bool, as_json: bool) -> int:
    async def reverse() -> history.UndoReport | None:
        db, action = Database(settings), history.undo if verb == "undo" else history.redo
        try:
            await db.open()
            return await action(db, Scope(settings), run, force=force, dry_run=dry_run)
        finally:
            await db.close()

    report = asyncio.run(reverse())
    if as_json:
        print_json(report or history.UndoReport("", ""))
    elif report is None:
        print(f"Nothing to {verb} in this workspace.")
    else:
        print(printable("\n".join(describe_reversal(report, verb, dry_run))))
        if any(not name.startswith("commit ") for name in report.kept):
            note(f"To overwrite those files: synapse {verb} {report.run_id} --force")
        if verb == "undo" and not dry_run and (report.restored or report.removed or report.commits):
            note("To bring it back: synapse redo")
    return 2 if report and report.kept else 0
