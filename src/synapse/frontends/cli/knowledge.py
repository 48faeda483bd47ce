"""`synapse ingest`, `synapse search` and `synapse knowledge`."""

from __future__ import annotations

import asyncio
import contextlib
import sys
import textwrap
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from synapse.errors import RequestError, ToolError, Unavailable
from synapse.frontends.cli.options import Config, Json, Trust, Verbose, load_settings, print_json, print_table
from synapse.frontends.cli.terminal import note, printable
from synapse.settings import Settings

if TYPE_CHECKING:
    from synapse.knowledge.ingest.ingestion import Report
    from synapse.knowledge.knowledge_base import KnowledgeBase

T = TypeVar("T")

Collection = Annotated[str | None, typer.Option("--collection", "-c", help="Only this collection.")]

_SKIPS_SHOWN = 20

knowledge = typer.Typer(help="List, remove or re-embed what was ingested.", rich_markup_mode=None)


def ingest(
    sources: Annotated[
        list[str], typer.Argument(metavar="PATH_OR_URL...", help="Files, folders, ZIPs, web pages, git URLs.")
    ],
    collection: Annotated[str, typer.Option("--collection", "-c", help="Where to keep them.")] = "default",
    encoding: Annotated[str, typer.Option(help="Of text files that are not UTF-8.")] = "utf-8",
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> int:
    """Add documents to the knowledge base, or bring them up to date.

    Exits 1 if a source is refused or gives no document.
    """

    async def work(base: KnowledgeBase) -> list[Report]:
        reports = []
        for source in sources:
            try:
                with _progress_bar("files") as show:
                    report = await base.ingest(
                        source, collection, encoding=encoding, progress=lambda p: show(p.done, p.total)
                    )
            except (RequestError, ToolError) as error:
                if len(sources) == 1:
                    raise
                note(f"synapse: {error}")
                continue
            reports.append(report)
            _show_report(report, as_json=as_json, every_skip=verbose)
        return reports

    reports = _run(load_settings(config, trust, verbose), work)
    if as_json:
        print_json(reports)
    return int(sum(not report.is_empty for report in reports) < len(sources))


def search(
    query: Annotated[list[str], typer.Argument(metavar="QUERY", help="Words, or a question.")],
    limit: Annotated[int, typer.Option("--limit", "-n", help="How many passages, up to 100.")] = 5,
    collection: Collection = None,
    mode: Annotated[
        Literal["hybrid", "keywords", "vectors"], typer.Option(help="Use both halves of the search, or one.")
    ] = "hybrid",
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> None:
    """Search what was ingested, by keywords and by meaning. No model is called."""

    async def work(base: KnowledgeBase) -> None:
        found = await base.search(" ".join(query), limit, collection, mode=mode, texts=False)
        for text in found.notes:
            note(text)
        if as_json:
            print_json([hit.to_json() for hit in found.hits])
        for number, hit in enumerate([] if as_json else found.hits, 1):
            print(printable(f"{number}. {hit.citation}\n{textwrap.indent(hit.text, '   ')}\n"))
        if not found.hits:
            note(_why_nothing(await base.collections(), collection))

    _run(load_settings(config, trust, verbose), work)


@knowledge.command("list")
def list_origins(
    origin: Annotated[str | None, typer.Argument(help="List this origin's documents instead.")] = None,
    collection: Collection = None,
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
) -> None:
    """Show what was ingested."""
    found = _run(load_settings(config, trust), lambda base: base.origins(collection, base.named(origin)))
    if as_json:
        print_json(found)
        return
    rows = [
        (o.collection, o.origin, o.documents, o.chunks, time.strftime("%F %R", time.localtime(o.updated_at)))
        for o in found
    ]
    print_table(("Collection", "Source", "Documents", "Chunks", "Updated"), rows, "Nothing is stored there.")


@knowledge.command()
def remove(
    source: Annotated[str | None, typer.Argument(help="An origin, or a folder or file within one.")] = None,
    collection: Collection = None,
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
) -> None:
    """Drop a source or, with only --collection, a whole collection. The files themselves are not touched."""
    count = _run(load_settings(config, trust), lambda base: base.remove(base.named(source), collection))
    if as_json:
        print_json({"removed": count})
    else:
        print(f"Removed {_counted(count, 'document')}.")


@knowledge.command()
def reindex(
    everything: Annotated[bool, typer.Option("--all", help="Also redo this embedder's vectors.")] = False,
    config: Config = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> None:
    """Embed what the present embedder has not, then drop other embedders' vectors."""

    async def work(base: KnowledgeBase) -> None:
        if not base.embeddings:
            raise Unavailable("SYNAPSE_EMBEDDER is none, so there is nothing to embed with.")
        with _progress_bar("chunks") as show:
            await base.embeddings.rebuild(show, everything=everything)
        print(printable(f"Every chunk is embedded with {base.embeddings.embedder.name}."))

    _run(load_settings(config, trust, verbose), work)


def _run(settings: Settings, work: Callable[[KnowledgeBase], Awaitable[T]]) -> T:
    from synapse.knowledge.knowledge_base import open_knowledge

    async def run() -> T:
        async with open_knowledge(settings) as base:
            return await work(base)

    return asyncio.run(run())


@contextlib.contextmanager
def _progress_bar(unit: str) -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (BarColumn(), MofNCompleteColumn(), unit, TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(unit, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _show_report(report: Report, *, as_json: bool, every_skip: bool) -> None:
    shown = report.skipped if every_skip else report.skipped[:_SKIPS_SHOWN]
    for problem in shown:
        note(f"Skipped: {problem.source} {problem.reason}.")
    if hidden := len(report.skipped) - len(shown):
        note(f"Skipped {hidden:,} more. --verbose lists them all.")
    for problem in report.failed:
        note(f"Failed: {problem.source} {problem.reason}.")
    for text in report.notes:
        note(text)
    if not as_json:
        counts = {name: getattr(report, name) for name in ("added", "replaced", "unchanged", "removed")}
        counts |= {"skipped": len(report.skipped), "failed": len(report.failed)}
        summary = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "no files"
        chunks = f" ({_counted(report.chunks, 'new chunk')})" if report.chunks else ""
        print(printable(f"{report.origin}: {summary}{chunks}."))


def _why_nothing(collections: list[str], wanted: str | None) -> str:
    if not collections:
        return "Nothing has been ingested. Run `synapse ingest PATH_OR_URL`."
    if wanted and wanted not in collections:
        return f"There is no collection named {wanted}. There are: {', '.join(collections)}."
    return "Nothing matches."


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
