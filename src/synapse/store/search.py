"""SQL conditions for a case-insensitive text search, the same on SQLite and Postgres."""

from __future__ import annotations

import json
from typing import Any

import sqlalchemy as sa

from synapse.errors import RequestError
from synapse.store.columns import SafeText

MAX_WORDS = 12


def contains(column: sa.ColumnElement[Any], part: str) -> sa.ColumnElement[bool]:
    """Match rows whose text or JSON column contains `part`. `%` and `_` in it are plain characters."""
    part = part.strip()
    # SQLite folds only ASCII, so the usual spellings of other letters are tried one by one.
    forms = {part} if part.isascii() else {part, part.lower(), part.upper(), part.capitalize()}
    if isinstance(column.type, sa.JSON):
        forms |= {json.dumps(form)[1:-1] for form in forms}
        column = sa.cast(column, SafeText)
    return sa.or_(*(column.icontains(form, autoescape=True) for form in sorted(forms)))


def has_words(text: str, *columns: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    """Match rows that have each word of `text` in one of the columns. An empty text matches every row."""
    if len(words := text.split()) > MAX_WORDS:
        raise RequestError(f"A search takes at most {MAX_WORDS} words.")
    return sa.and_(sa.true(), *(sa.or_(*(contains(column, word) for column in columns)) for word in words))
