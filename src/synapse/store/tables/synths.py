"""Instances of synths, and their history."""

import sqlalchemy as sa

from synapse.store.columns import SafeText, metadata

#: `version` counts finished transitions. The `held_` columns name the trigger under way, if there is one.
#: `source` is JSON that says how to load a synth that no config names. `forked_from` is `ID@VERSION`.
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
    sa.Column("source", sa.Text),
    sa.Column("forked_from", SafeText),
    sa.Index(None, "synth", "created_at"),
)

#: One row for each version. `changes` is a JSON object of the values that were set, and `removed` a list of keys.
synth_history = sa.Table(
    "synth_history",
    metadata,
    sa.Column("instance_id", SafeText, primary_key=True),
    sa.Column("version", sa.BigInteger, primary_key=True),
    sa.Column("trigger", SafeText),
    sa.Column("state", SafeText, nullable=False),
    sa.Column("changes", sa.Text, nullable=False),
    sa.Column("removed", sa.Text),
    sa.Column("run_id", sa.Text),
    sa.Column("at", sa.Double, nullable=False),
)
