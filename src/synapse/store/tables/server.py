"""What the server keeps: unfinished runs and their steps, approvals, workers, schedules and tokens."""

import sqlalchemy as sa

from synapse.store.columns import SafeText, Serial, metadata

#: A durable run, until it has ended and its hooks have run. `state` is queued, running or waiting.
jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("run", sa.JSON, nullable=False),
    sa.Column("data", sa.JSON),
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("attempt", sa.Integer, nullable=False),
    sa.Column("queue", SafeText, nullable=False),
    sa.Column("host", SafeText, nullable=False),
    sa.Column("workspace", SafeText),
    sa.Column("pinned", sa.Boolean, nullable=False),
    sa.Column("holder", sa.Text),
    sa.Column("cancelled_by", SafeText),
    sa.Column("crashes", sa.Integer, nullable=False, server_default="0"),
)

steps = sa.Table(
    "steps",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("key", SafeText, primary_key=True),
    sa.Column("value", sa.JSON),
)

approvals = sa.Table(
    "approvals",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("run_id", sa.Text, nullable=False, index=True),
    sa.Column("key", SafeText, nullable=False),
    sa.Column("tool", SafeText, nullable=False),
    sa.Column("arguments", sa.JSON, nullable=False),
    sa.Column("effect", sa.Text, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("caller", SafeText, nullable=False),
    sa.Column("host", SafeText, nullable=False),
    sa.Column("reason", SafeText, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Column("decided_by", SafeText),
    sa.Column("decided_at", sa.Double),
    sa.Column("kind", sa.Text, nullable=False, server_default="approval"),
    sa.Column("preview", SafeText, nullable=False, server_default=""),
    sa.Column("answer", SafeText),
    sa.Column("editable", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("edits", sa.JSON),
    sa.Index(None, "status", "expires_at"),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("host", SafeText, nullable=False),
    sa.Column("workspace", SafeText, nullable=False),
    sa.Column("queues", sa.JSON, nullable=False),
    sa.Column("machine", SafeText, nullable=False),
    sa.Column("pid", sa.Integer, nullable=False),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("alive_until", sa.Double, nullable=False),
)

schedules = sa.Table(
    "schedules",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("cron", sa.Text, nullable=False),
    sa.Column("timezone", sa.Text, nullable=False),
    sa.Column("request", SafeText, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("caller", SafeText, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("host", SafeText, nullable=False),
    sa.Column("webhook", SafeText),
    sa.Column("paused", sa.Boolean, nullable=False),
    sa.Column("next_at", sa.Double, nullable=False, index=True),
    sa.Column("last_run_id", sa.Text),
    sa.Column("state", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("pinned", sa.JSON),
    sa.Column("answer", SafeText),
    sa.Column("error", SafeText),
    sa.Column("difference", SafeText),
    sa.Column("answered_at", sa.Double),
    sa.Column("checked_at", sa.Double),
    sa.Column("changed_at", sa.Double),
)

#: When each periodic job is next due.
periods = sa.Table(
    "periods",
    metadata,
    sa.Column("name", SafeText, primary_key=True),
    sa.Column("next_at", sa.Double, nullable=False),
)

#: Messages for a webhook. `due_at` is empty once one is sent or given up; an empty `url` is the default one.
notices = sa.Table(
    "notices",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("key", SafeText, unique=True),
    sa.Column("url", SafeText, nullable=False),
    sa.Column("text", SafeText, nullable=False),
    sa.Column("data", sa.JSON),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("due_at", sa.Double, index=True),
    sa.Column("error", SafeText),
    sa.Column("created_at", sa.Double, nullable=False),
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("name", SafeText, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False, unique=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("expires_at", sa.Double),
)
