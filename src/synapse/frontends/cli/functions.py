"""`synapse functions` and `synapse wrong`."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from synapse.core.approvals import show_call
from synapse.errors import NotFound
from synapse.frontends.cli import functions_files as files
from synapse.frontends.cli import functions_reports as reports
from synapse.frontends.cli.options import (
    Cartridges,
    Config,
    Json,
    Trust,
    open_synapse,
    print_json,
    print_table,
)
from synapse.frontends.cli.terminal import note, printable
from synapse.functions.types import Version
from synapse.reuse import Functions
from synapse.settings.files import read_text

T = TypeVar("T")

functions = typer.Typer(help="See and manage stored functions.", rich_markup_mode=None)

Name = Annotated[str, typer.Argument(help="The function's name.")]


def _using(
    work: Callable[[Functions], Awaitable[T]], config: Config, cartridges: Cartridges, trust: Trust
) -> T:
    async def run() -> T:
        async with open_synapse(config, cartridges, trust) as synapse:
            return await work(synapse.functions)

    return asyncio.run(run())


@functions.callback(invoke_without_command=True)
def default(
    context: typer.Context,
    as_json: Json = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> None:
    if context.invoked_subcommand is None:
        list_(as_json, config, cartridges, trust)


@functions.command("list")
def list_(
    as_json: Json = False, config: Config = None, cartridges: Cartridges = None, trust: Trust = False
) -> None:
    """List the functions, ready-made and learned."""
    found = _using(lambda stored: stored.list(), config, cartridges, trust)
    if as_json:
        print_json(found)
        return
    print_table(
        ("Function", "Effect", "Runs", "Failed", "Owner", "Answers"),
        [(v.name, v.effect, v.successes, v.failures, v.owner, v.description.splitlines()[0]) for v in found],
    )


@functions.command()
def show(
    name: Name,
    as_json: Json = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> None:
    """Show a function's code, examples and record."""
    found = _using(lambda stored: stored.get(name), config, cartridges, trust)
    (print_json if as_json else reports.print_function)(found)


@functions.command()
def search(
    query: Annotated[list[str], typer.Argument(help="A request, or what the function should do.")],
    limit: Annotated[int, typer.Option(help="How many functions to show.")] = 5,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show what each feature adds to a score.")
    ] = False,
    ranker: Annotated[str | None, typer.Option(help="auto, hybrid, linear or lambdamart.")] = None,
    as_json: Json = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> None:
    """Rank the functions for a request, as they would be shown to the model."""
    found = _using(
        lambda stored: stored.search(" ".join(query), limit, ranker=ranker), config, cartridges, trust
    )
    if as_json:
        print_json(found)
    else:
        reports.print_ranking(found, explain=explain)


@functions.command()
def edit(
    name: Name,
    file: Annotated[Path | None, typer.Option(help="Take the new text from this file.")] = None,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> None:
    """Edit a function's code and examples in $VISUAL or $EDITOR."""

    def save(text: str) -> None:
        async def replace(stored: Functions) -> list[Version]:
            return [await stored.edit(name, text), *await stored.list()]

        version, *others = _using(replace, config, cartridges, trust)
        note(f"{name} is at version {version.number}.")
        _note_dropped_hints(version)
        if behind := [other.name for other in others if other.pins.get(name, version.id) != version.id]:
            note(f"Until they are edited too, these call an earlier version: {', '.join(behind)}.")

    if file:
        save(read_text(file, files.MAX_FILE_BYTES))
    else:
        files.in_editor(name, _using(lambda stored: stored.source(name), config, cartridges, trust), save)


@functions.command()
def forget(
    name: Name,
    version: Annotated[
        int | None, typer.Option(help="Of several functions with this name, the one that has this version.")
    ] = None,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> None:
    """Take one function and its examples out of use."""
    gone = _using(lambda stored: stored.forget(name, version=version), config, cartridges, trust)
    note(f"Forgot {name} ({gone.owner}). To undo: synapse functions restore {name} --version {gone.number}")


@functions.command()
def history(
    name: Annotated[str | None, typer.Argument(help="Unset: list the forgotten functions.")] = None,
    version: Annotated[int | None, typer.Option(help="Show this version's code.")] = None,
    as_json: Json = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> None:
    """List a function's versions, retired ones too."""
    found = _using(lambda stored: stored.history(name), config, cartridges, trust)
    if version is not None and not (found := [each for each in found if name and each.number == version]):
        raise NotFound(f"{name} has no version {version}." if name else "--version needs a function's name.")
    if as_json:
        print_json(found)
    elif version is not None:
        print(printable(found[0].code), end="")
    else:
        reports.print_history(found)


@functions.command()
def restore(
    name: Name,
    version: Annotated[
        int | None, typer.Option(help="From `history`. Unset: as it ships, or else the last retired one.")
    ] = None,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> None:
    """Put an earlier or forgotten version back in use, with its examples."""
    restored = _using(lambda stored: stored.restore(name, version=version), config, cartridges, trust)
    note(f"Restored {name} at version {restored.number}.")


@functions.command()
def promote(
    name: Name,
    version: Annotated[int | None, typer.Option(help="The version that you have read.")] = None,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> None:
    """Let a function that a requester or moderator taught, and its examples, serve everyone."""
    promoted = _using(lambda stored: stored.promote(name, version=version), config, cartridges, trust)
    note(f"Version {promoted.number} of {name} now serves every role that may call its tools.")


@functions.command()
def allow(
    name: Name,
    version: Annotated[int | None, typer.Option(help="The version that you have read.")] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="Make it ask first again.")] = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> None:
    """Let one version of a function that writes run without asking first."""
    if revoke:
        _using(lambda stored: stored.disallow(name), config, cartridges, trust)
        note(f"{name} asks before it writes again.")
        return
    allowed = _using(lambda stored: stored.allow(name, version=version), config, cartridges, trust)
    note(
        f"Version {allowed.number} of {name} now runs without asking. It can call "
        f"{', '.join(allowed.tools) or 'no tool'}. Destructive calls, and new versions, still ask."
    )


@functions.command()
def export(
    folder: Annotated[Path, typer.Argument(help="The folder to write to.")],
    names: Annotated[list[str] | None, typer.Argument(help="By default, all that were learned.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite files that would lose lines.")] = False,
    as_json: Json = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> None:
    """Write functions, and those that they call, as .py files with their examples."""
    texts = _using(lambda stored: stored.export(names or ()), config, cartridges, trust)
    written = files.write_files(folder, texts, force=force)
    if as_json:
        print_json([{"path": folder / name, "written": folder / name in written} for name in texts])
    elif texts:
        for name in texts:
            print(f"{'wrote' if folder / name in written else 'unchanged'} {folder / name}")
    else:
        note("No function has been learned here yet.")


@functions.command("import")
def import_(
    paths: Annotated[list[Path], typer.Argument(help="Files in the form of export, or folders of them.")],
    check: Annotated[bool, typer.Option("--check", help="Only check them; store nothing.")] = False,
    as_json: Json = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> None:
    """Check .py files and store them as functions: all of them, or none."""
    texts = files.read_files(paths)

    async def store(stored: Functions) -> list[dict[str, str]]:
        before = {version.name: version for version in await stored.list()}
        imported = await stored.import_files(texts, keep=not check)
        for new in imported:
            _note_dropped_hints(new)
        return [
            {"name": new.name, "effect": new.effect, "change": _change(before.get(new.name), new)}
            for new in imported
        ]

    changes = _using(store, config, cartridges, trust)
    if as_json:
        print_json(changes)
    else:
        print_table(("Function", "Effect", "Code"), [list(change.values()) for change in changes])
    if check:
        note("They are valid. Nothing was stored.")


def _note_dropped_hints(version: Version) -> None:
    for text in version.hints.notes:
        note(f"{version.name}: {text}")


def _change(old: Version | None, new: Version) -> str:
    return "new" if old is None else "unchanged" if old.code == new.code else "replaced"


@functions.command()
def stats(
    days: Annotated[int, typer.Option(help="How many days to count, today included.")] = 30,
    as_json: Json = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> None:
    """Show the reuse rate, the model calls, money and time saved, and the estimated error."""
    found = _using(lambda stored: stored.stats(days), config, cartridges, trust)
    (print_json if as_json else reports.print_stats)(found)


@functions.command()
def train(
    rollback: Annotated[
        bool, typer.Option("--rollback", help="Go back to the hybrid ranker instead.")
    ] = False,
    as_json: Json = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> None:
    """Train the slot taggers, the error budget and the rankers now."""
    done = _using(lambda stored: stored.train(rollback=rollback), config, cartridges, trust)
    (print_json if as_json else reports.print_training)(done)


def wrong(
    run_id: Annotated[str | None, typer.Argument(help="The run; by default, your last one here.")] = None,
    undo: Annotated[
        bool, typer.Option("--undo", help="Take the mark back, so that it answers again.")
    ] = False,
    as_json: Json = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> None:
    """Unlearn the last answer, so that its request goes to the model next time."""
    marked = _using(
        lambda stored: (stored.undo_wrong if undo else stored.wrong)(run_id), config, cartridges, trust
    )
    call = show_call(marked.function, marked.arguments)
    if as_json:
        print_json(marked)
    elif undo:
        print(printable(f"{call} answers {marked.request!r} again."))
    else:
        print(printable(f"{call} will no longer answer {marked.request!r}."))
        note("To take that back, run `synapse wrong --undo`.")
