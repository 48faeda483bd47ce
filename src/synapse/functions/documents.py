"""Tracks the ingested documents that a function was learned from, so that a change to one is noticed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import sqlalchemy as sa

from synapse.core import ToolResult


def sources_read(calls: Iterable[ToolResult]) -> list[str]:
    """Return the documents that were read; if none was, those whose passages a search showed."""
    done = [call for call in calls if call.ok]
    read = [call.value["source"] for call in done if call.tool == "read_manual" and "source" in call.value]
    found = [hit["source"] for call in done if call.tool == "search_manuals" for hit in call.value]
    return sorted(set(read or found))


def digests(connection: sa.Connection, sources: Iterable[str]) -> dict[str, str]:
    """Return a digest of each document's present text. A document that is gone has an empty one."""
    found = dict.fromkeys(sources, "")
    if found:
        from synapse.store.tables.knowledge import documents

        query = sa.select(documents.c.source, documents.c.digest).order_by(documents.c.collection)
        for row in connection.execute(query.where(documents.c.source.in_(list(found)), ~documents.c.staged)):
            # The rest of a digest says how the file was read, which an upgrade may change.
            found[row.source] += max(row.digest.split(":"), key=len)
    return found


def changed(connection: sa.Connection, learned_from: Mapping[str, str]) -> list[str]:
    """Return the documents whose text is no longer what it was."""
    return [
        source for source, now in digests(connection, learned_from).items() if now != learned_from[source]
    ]
