"""`synapse undo`."""

from __future__ import annotations

import asyncio
from typing import Annotated

import typer

from synapse.cartridges.coding import undo as undoing
from synapse.frontends.cli.options import Config, Json, Trust, Verbose, load_settings, print_json
from synapse.frontends.cli.terminal import note, printable
from synapse.policy.scope import Scope
from synapse.store import Database


def undo(
    run: Annotated[
        str | None, typer.Argument(help="A run's id. Unset: the last run here that changed files.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Put files back even over later edits.")] = False,
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> int:
    """Take back the last run's file changes and commits. Your own edits stay."""
    settings = load_settings(config, trust, verbose)

    async def take_back() -> undoing.Undone | None:
        db = Database(settings)
        try:
            await db.open()
            return await undoing.undo(db, Scope(settings), run, force=force)
        finally:
            await db.close()

    undone = asyncio.run(take_back())
    if as_json:
        print_json(undone or undoing.Undone("", ""))
    elif undone is None:
        print("Nothing to undo in this workspace.")
    else:
        print(printable("\n".join(describe(undone))))
        if any(not name.startswith("commit ") for name in undone.kept):
            note(f"To overwrite those files: synapse undo {undone.run_id} --force")
    return 0


def describe(undone: undoing.Undone) -> list[str]:
    """An undo's report, line by line."""
    return [
        f"Undoing: {' '.join(undone.request.split())[:100]}",
        *(f"  took back commit {commit[:7]}" for commit in undone.commits),
        *(f"  restored {name}" for name in undone.restored),
        *(f"  removed {name}" for name in undone.removed),
        *(f"  left {name} alone: {reason}" for name, reason in undone.kept.items()),
    ]
