"""The metadata and column types that tables and migrations share. Times are Unix seconds, as `Double`."""

from __future__ import annotations

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "pk": "pk_%(table_name)s",
    }
)

#: An auto-incrementing key. SQLite increments only a plain INTEGER.
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class SafeText(sa.TypeDecorator[str]):
    """A column type for untrusted text. Postgres refuses NUL, and both databases refuse lone surrogates."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()
