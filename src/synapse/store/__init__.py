"""Tables, migrations and access to them, on SQLite or Postgres."""

from synapse.store.database import Database

__all__ = ["Database"]
