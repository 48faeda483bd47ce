"""Instances of synths."""

import sqlalchemy as sa

from synapse.store.columns import Words, metadata

#: `version` counts finished transitions. The `held_` columns name the trigger under way, if there is one.
synth_instances = sa.Table(
    "synth_instances",
    metadata,
    sa.Column("id", Words, primary_key=True),
    sa.Column("synth", Words, nullable=False),
    sa.Column("caller", Words, nullable=False),
    sa.Column("state", Words, nullable=False),
    sa.Column("memory", sa.Text, nullable=False),
    sa.Column("version", sa.BigInteger, nullable=False),
    sa.Column("held_run", sa.Text),
    sa.Column("held_key", Words),
    sa.Column("held_process", Words),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("updated_at", sa.Double, nullable=False),
    sa.Index(None, "synth", "created_at"),
)
