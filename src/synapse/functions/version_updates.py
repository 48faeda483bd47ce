"""Changes what is known of a stored version, apart from its code."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from synapse.functions import repository
from synapse.functions.types import Version
from synapse.store.tables.functions import versions


def update_version(connection: sa.Connection, version: Version, **columns: Any) -> Version:
    """Set columns of a version's row, and tell other processes."""
    repository.touch(connection, [version.function_id])
    connection.execute(versions.update().where(versions.c.id == version.id).values(**columns))
    return replace(version, **columns)
