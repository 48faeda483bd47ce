"""Stores trained models in the database, so that all processes share them."""

from __future__ import annotations

import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeVar

import sqlalchemy as sa

from synapse.store import Database
from synapse.store.tables.functions import models

T = TypeVar("T")

_MOST_IN_MEMORY = 256
_NEWER = sa.select(
    models.c.at, sa.case((models.c.at == sa.bindparam("known"), None), else_=models.c.body).label("body")
).where(models.c.name == sa.bindparam("name"))


class ModelStore:
    """Models by name. Each is read again only when it has changed."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._loaded: OrderedDict[str, tuple[float, Any]] = OrderedDict()

    def get(self, connection: sa.Connection, name: str, load: Callable[[bytes], T]) -> T | None:
        known, model = self._loaded.pop(name, (0.0, None))
        row = connection.execute(_NEWER, {"name": name, "known": known}).first()
        if row is None:
            return None
        found: T = model if row.body is None else load(row.body)
        self._loaded[name] = (row.at, found)
        if len(self._loaded) > _MOST_IN_MEMORY:
            self._loaded.popitem(last=False)
        return found

    def put(self, name: str, body: bytes) -> None:
        changes = {"body": body, "at": time.time()}
        upsert = self._db.insert(models).on_conflict_do_update(index_elements=["name"], set_=changes)
        with self._db.writing() as connection:
            connection.execute(upsert, {"name": name, **changes})
