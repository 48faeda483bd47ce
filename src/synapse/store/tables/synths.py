"""Instances of synths."""

import sqlalchemy as sa

from synapse.store.columns import SafeText, metadata

#: `version` counts finished transitions. The `held_` columns name the trigger under way, if there is one.
synth_instances = sa.Table(
    "synth_instances",
    metadata,
    sa.Column("id", SafeText, primary_key=True),
    sa.Column("synth", SafeText, nullable=False),
    sa.Column("caller", SafeText, nullable=False),
    sa.Column("state", SafeText, nullable=False),
    sa.Column("memory", sa.Text, nullable=False),
    sa.Column("version", sa.BigInteger, nullable=False),
    sa.Column("held_run", sa.Text),
    sa.Column("held_key", SafeText),
    sa.Column("held_process", SafeText),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("updated_at", sa.Double, nullable=False),
    sa.Index(None, "synth", "created_at"),
)
