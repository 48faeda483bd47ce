"""Asks the model once, in the background, for the hints of a function that was defined without any."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from synapse.core import Context
from synapse.core.signatures import decoded
from synapse.functions import repository
from synapse.functions.hints import clean_hints
from synapse.functions.types import Version, may_change
from synapse.reuse.background_call import complete_after_run
from synapse.reuse.learning_context import visibility_of
from synapse.store import Database
from synapse.store.tables.functions import functions

#: A call that gets no reply, because it failed or the process ended, is made once more.
_MOST_ATTEMPTS = 2


def _strings(most: int, length: int) -> dict[str, Any]:
    return {"type": "array", "items": {"type": "string", "maxLength": length}, "maxItems": most}


_PROPERTIES = {
    "phrasings": _strings(8, 120),
    "terms": {"type": "array", "items": _strings(12, 30), "maxItems": 3},
    "harmless": _strings(20, 30),
    "unlike": _strings(4, 120),
}
SCHEMA = {
    "type": "object",
    "properties": _PROPERTIES,
    "required": [*_PROPERTIES],
    "additionalProperties": False,
}


def lacking_hints(connection: sa.Connection, context: Context, function_id: int) -> Version | None:
    """Return the function's version if it has no hints, the caller may give it some, and an attempt is left."""
    usable = filter(visibility_of(context).may_use, repository.versions_of(connection, [function_id]))
    version = next(usable, None)
    if version is None or version.hints or version.ready_made:
        return None
    attempts = connection.scalar(sa.select(functions.c.hint_attempts).where(functions.c.id == function_id))
    return (
        version
        if (attempts or 0) < _MOST_ATTEMPTS and may_change(version.owner, version.role, context.caller)
        else None
    )


async def generate_hints(
    db: Database, context: Context, function_id: int, arguments: Mapping[str, Any]
) -> None:
    """Ask for the function's hints and store them, unless it has been given some meanwhile."""
    counted = functions.update().where(functions.c.id == function_id)

    def claim(connection: sa.Connection) -> Version | None:
        repository.lock(connection)
        if version := lacking_hints(connection, context, function_id):
            connection.execute(counted.values(hint_attempts=functions.c.hint_attempts + 1))
        return version

    if (version := await db.write(claim)) is None:
        return
    instructions = Path(__file__).with_suffix(".md").read_text(encoding="utf-8")
    prompt = (
        f"{instructions}\nFunction: {version.signature}\n{version.description[:500]}\n"
        f"Request: {context.run.request[:500]}\nArguments: {json.dumps(arguments, ensure_ascii=False)[:500]}"
    )
    reply = await complete_after_run(db, context, prompt, SCHEMA)
    given = decoded(found[0] if (found := re.search(r"\{.*\}", reply, re.DOTALL)) else None)
    wanted = {kind: given.get(kind) for kind in _PROPERTIES} if isinstance(given, dict) else {}
    hints = clean_hints(context.gate.redacted_json(wanted), version.parameters)

    def store(connection: sa.Connection) -> None:
        connection.execute(counted.values(hint_attempts=_MOST_ATTEMPTS))
        if (current := repository.version_by_id(connection, version.id)) and not current.hints:
            repository.set_hints(connection, current, hints)

    await db.write(store)
