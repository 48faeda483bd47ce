"""Functions, their versions and examples, and the record of their executions."""

import sqlalchemy as sa

from synapse.store.columns import Serial, Words, metadata

#: Versions of one function are interchangeable for its examples. A name can recur: for another owner or
#: workspace, or when a model gives an old name a new meaning.
functions = sa.Table(
    "functions",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("name", Words, nullable=False, index=True),
    sa.Column("cartridge", Words),
    sa.Column("created_at", sa.Double, nullable=False),
    sqlite_autoincrement=True,
)

#: A retired version serves only the functions that are pinned to it.
versions = sa.Table(
    "function_versions",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("function_id", sa.BigInteger, nullable=False, index=True),
    sa.Column("name", Words, nullable=False, index=True),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("code", Words, nullable=False),
    sa.Column("digest", sa.Text, nullable=False, index=True),
    sa.Column("description", Words, nullable=False),
    sa.Column("parameters", sa.JSON, nullable=False),
    sa.Column("tools", sa.JSON, nullable=False),
    sa.Column("pins", sa.JSON, nullable=False),
    sa.Column("effect", sa.Text, nullable=False),
    sa.Column("owner", Words, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("workspace", Words),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("retired", sa.Boolean, nullable=False, default=False),
    sa.Column("successes", sa.Integer, nullable=False, default=0),
    sa.Column("failures", sa.Integer, nullable=False, default=0),
    sa.Column("total_ms", sa.Double, nullable=False, default=0.0),
    sa.Column("last_run_at", sa.Double),
    sa.Column("last_error", Words),
    sqlite_autoincrement=True,
)

#: `head` and `tail` are digests of the words before a template's first slot and after its last.
examples = sa.Table(
    "function_examples",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("function_id", sa.BigInteger, nullable=False, index=True),
    sa.Column("request", Words, nullable=False),
    sa.Column("arguments", sa.JSON, nullable=False),
    sa.Column("template", sa.JSON, nullable=False),
    sa.Column("phrase", sa.BigInteger, nullable=False, index=True),
    sa.Column("head", sa.BigInteger, nullable=False),
    sa.Column("tail", sa.BigInteger, nullable=False),
    sa.Column("owner", Words, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("run_id", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Index(None, "head", "tail"),
    sqlite_autoincrement=True,
)

#: `how` is exact, template or classifier for reuse, and model or function for who else made the call.
executions = sa.Table(
    "function_executions",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("key", Words, primary_key=True),
    sa.Column("version_id", sa.BigInteger, nullable=False, index=True),
    sa.Column("example_id", sa.BigInteger),
    sa.Column("how", sa.Text, nullable=False),
    sa.Column("arguments", sa.JSON, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("error", Words),
    sa.Column("elapsed_ms", sa.Double, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
)

#: Answers that a caller said were wrong. The same call is not replayed, or learned again, for that phrase.
rejections = sa.Table(
    "function_rejections",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("phrase", sa.BigInteger, nullable=False, index=True),
    sa.Column("request", Words, nullable=False),
    sa.Column("function_id", sa.BigInteger, nullable=False),
    sa.Column("version_id", sa.BigInteger, nullable=False),
    sa.Column("arguments", sa.JSON, nullable=False),
    sa.Column("owner", Words, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
)
