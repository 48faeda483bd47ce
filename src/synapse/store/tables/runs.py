"""Sessions, runs, their traces, and the audit log."""

import sqlalchemy as sa

from synapse.store.columns import SafeText, Serial, metadata

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("id", SafeText, primary_key=True),
    sa.Column("caller", SafeText, nullable=False, index=True),
    sa.Column("workspace", SafeText, nullable=False),
    sa.Column("title", SafeText, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("updated_at", sa.Double, nullable=False, server_default="0"),
    sa.Column("confirm_writes", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("ix_sessions_caller_updated_at", "caller", "updated_at"),
)

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("session_id", SafeText, nullable=False, index=True),
    sa.Column("caller", SafeText, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("host", SafeText, nullable=False),
    sa.Column("workspace", SafeText, nullable=False),
    sa.Column("request", SafeText, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("answer", SafeText),
    sa.Column("source", sa.Text),
    sa.Column("function", SafeText),
    sa.Column("arguments", sa.JSON),
    sa.Column("model_calls", sa.Integer),
    sa.Column("input_tokens", sa.BigInteger),
    sa.Column("output_tokens", sa.BigInteger),
    sa.Column("cost_usd", sa.Double),
    sa.Column("elapsed_ms", sa.Double),
    sa.Column("error", SafeText),
    sa.Column("created_at", sa.Double, nullable=False, index=True),
    sa.Column("options", sa.JSON(none_as_null=True)),
    sa.Column("marked_wrong", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("ix_runs_caller_created_at", "caller", "created_at"),
    sa.Index("ix_runs_status_created_at", "status", "created_at"),
)

messages = sa.Table(
    "messages",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("session_id", SafeText, nullable=False),
    sa.Column("run_id", sa.Text, nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("body", sa.JSON, nullable=False),
    sa.UniqueConstraint("run_id", "position"),
    sa.Index(None, "session_id", "id"),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("seq", sa.Integer, primary_key=True),
    sa.Column("body", sa.JSON, nullable=False),
)

#: Append-only. `phase` is intent, outcome, refusal, decision or change; the unique key stops a second try at a write.
audit = sa.Table(
    "audit",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("run_id", sa.Text, nullable=False),
    sa.Column("key", SafeText, nullable=False),
    sa.Column("phase", sa.Text, nullable=False),
    sa.Column("caller", SafeText, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("host", SafeText, nullable=False),
    sa.Column("tool", SafeText, nullable=False),
    sa.Column("arguments", sa.JSON, nullable=False),
    sa.Column("effect", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("detail", sa.JSON),
    sa.UniqueConstraint("run_id", "key", "phase"),
)

#: Small facts about the store itself, by name.
facts = sa.Table(
    "facts",
    metadata,
    sa.Column("name", SafeText, primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),
)
