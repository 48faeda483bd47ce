"""The board: pinned answers, and the figures of each refresh."""

import sqlalchemy as sa

from synapse.store.columns import SafeText, metadata

#: `host` and `workspace` are empty where any will do. `figure` is the key of the charted one, or "" for no chart.
pins = sa.Table(
    "pins",
    metadata,
    sa.Column("id", SafeText, primary_key=True),
    sa.Column("caller", SafeText, nullable=False, index=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("title", SafeText, nullable=False),
    sa.Column("call", sa.JSON, nullable=False),
    sa.Column("host", SafeText),
    sa.Column("workspace", SafeText),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("every", sa.Integer, nullable=False),
    sa.Column("next_at", sa.Double, nullable=False),
    sa.Column("answer", SafeText),
    sa.Column("answered_at", sa.Double),
    sa.Column("figures", sa.JSON),
    sa.Column("figure", SafeText),
    sa.Column("checked_at", sa.Double),
    sa.Column("run_id", sa.Text),
    sa.Column("elapsed_ms", sa.Double),
    sa.Column("error", SafeText),
    sa.Column("refreshes", sa.Integer, nullable=False),
    sa.Column("schedule_id", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False),
)

#: `figures` has each number of the answer by its key, and is empty for a refresh that failed.
readings = sa.Table(
    "pin_readings",
    metadata,
    sa.Column("pin_id", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("figures", sa.JSON, nullable=False),
)
