"""Alerts' investigations, and the functions that are known to investigate each kind."""

import sqlalchemy as sa

from synapse.store.columns import SafeText, Serial, metadata

#: One firing of one alert. Its id is also its run's.
investigations = sa.Table(
    "investigations",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", SafeText, nullable=False),
    sa.Column("labels", sa.JSON, nullable=False),
    sa.Column("annotations", sa.JSON, nullable=False),
    sa.Column("host", SafeText),
    sa.Column("started_at", SafeText, nullable=False),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("created_at", sa.Double, nullable=False, index=True),
    sa.Column("resolved_at", sa.Double),
    sa.Column("finding", SafeText, nullable=False),
    sa.Column("runbook", sa.JSON),
    sa.Column("action", sa.JSON),
    sa.Column("evidence", sa.JSON, nullable=False),
    sa.Column("function", sa.Text),
    sa.Column("model_calls", sa.Integer, nullable=False),
    sa.Column("error", SafeText),
)

#: `sources` names the label behind each argument, and `fixed` holds the labels that an alert must share.
alert_functions = sa.Table(
    "alert_functions",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("alert", SafeText, nullable=False, index=True),
    sa.Column("function_id", sa.BigInteger, nullable=False),
    sa.Column("sources", sa.JSON, nullable=False),
    sa.Column("constants", sa.JSON, nullable=False),
    sa.Column("fixed", sa.JSON, nullable=False),
    sa.Column("learned_at", sa.Double, nullable=False),
)
