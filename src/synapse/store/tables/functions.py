"""Functions, their versions and examples, and the record of their executions."""

import sqlalchemy as sa

from synapse.store.columns import SafeText, Serial, metadata

#: Versions of one function are interchangeable for its examples. A name can recur: for another owner or
#: workspace, or when a model gives an old name a new meaning. `revision` rises, across the table, with each
#: change to a function's versions or examples. `doubts` counts the signs that its templates misread names.
functions = sa.Table(
    "functions",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("name", SafeText, nullable=False, index=True),
    sa.Column("cartridge", SafeText),
    sa.Column("revision", sa.BigInteger, nullable=False, default=0, index=True),
    sa.Column("doubts", sa.Integer, nullable=False, default=0),
    sa.Column("hint_attempts", sa.Integer, nullable=False, server_default="0"),
    sa.Column("created_at", sa.Double, nullable=False),
    sqlite_autoincrement=True,
)

#: A retired version serves only the functions that are pinned to it.
versions = sa.Table(
    "function_versions",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("function_id", sa.BigInteger, nullable=False, index=True),
    sa.Column("name", SafeText, nullable=False, index=True),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("code", SafeText, nullable=False),
    sa.Column("digest", sa.Text, nullable=False, index=True),
    sa.Column("description", SafeText, nullable=False),
    sa.Column("parameters", sa.JSON, nullable=False),
    sa.Column("tools", sa.JSON, nullable=False),
    sa.Column("pins", sa.JSON, nullable=False),
    sa.Column("effect", sa.Text, nullable=False),
    sa.Column("owner", SafeText, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("workspace", SafeText),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("retired", sa.Boolean, nullable=False, default=False),
    sa.Column("successes", sa.Integer, nullable=False, default=0),
    sa.Column("failures", sa.Integer, nullable=False, default=0),
    sa.Column("total_ms", sa.Double, nullable=False, default=0.0),
    sa.Column("last_run_at", sa.Double),
    sa.Column("last_error", SafeText),
    sa.Column("hints", sa.JSON),
    sa.Column("formats", sa.JSON, nullable=False, server_default="[]"),
    sa.Column("documents", sa.JSON, nullable=False, server_default="{}"),
    sa.Column("allowed_by", sa.Text),
    sqlite_autoincrement=True,
)

#: The rows of `examples` that a version's function had when the version was retired, for a restore.
snapshots = sa.Table(
    "function_snapshots",
    metadata,
    sa.Column("version_id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("examples", sa.JSON, nullable=False),
    sa.Column("retired_at", sa.Double, nullable=False, server_default="0"),
)

#: `head` and `tail` are digests of the words before a template's first slot and after its last.
examples = sa.Table(
    "function_examples",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("function_id", sa.BigInteger, nullable=False, index=True),
    sa.Column("request", SafeText, nullable=False),
    sa.Column("arguments", sa.JSON, nullable=False),
    sa.Column("template", sa.JSON, nullable=False),
    sa.Column("phrase", sa.BigInteger, nullable=False, index=True),
    sa.Column("head", sa.BigInteger, nullable=False),
    sa.Column("tail", sa.BigInteger, nullable=False),
    sa.Column("owner", SafeText, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("run_id", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Index(None, "head", "tail"),
    sqlite_autoincrement=True,
)

#: `how` is exact, template, hints or classifier for reuse, and model or function for who else made the call.
executions = sa.Table(
    "function_executions",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("key", SafeText, primary_key=True),
    sa.Column("version_id", sa.BigInteger, nullable=False, index=True),
    sa.Column("example_id", sa.BigInteger),
    sa.Column("how", sa.Text, nullable=False),
    sa.Column("arguments", sa.JSON, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("error", SafeText),
    sa.Column("elapsed_ms", sa.Double, nullable=False),
    sa.Column("at", sa.Double, nullable=False, index=True),
)

#: Answers that a caller said were wrong. The same call is not replayed, or learned again, for that phrase.
rejections = sa.Table(
    "function_rejections",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("phrase", sa.BigInteger, nullable=False, index=True),
    sa.Column("request", SafeText, nullable=False),
    sa.Column("function_id", sa.BigInteger, nullable=False),
    sa.Column("version_id", sa.BigInteger, nullable=False),
    sa.Column("arguments", sa.JSON, nullable=False),
    sa.Column("owner", SafeText, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
)

#: Recent requests that became no example. `record` holds the calls and answer of a run that only looked.
misses = sa.Table(
    "function_misses",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("phrase", sa.BigInteger, nullable=False, index=True),
    sa.Column("request", SafeText, nullable=False),
    sa.Column("owner", SafeText, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("workspace", SafeText, nullable=False),
    sa.Column("record", sa.JSON),
    sa.Column("distilled", sa.Boolean, nullable=False, default=False),
    sqlite_autoincrement=True,
)

#: The model calls that asked for a function after a run had ended, and so are in no run's totals.
distillations = sa.Table(
    "function_distillations",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("owner", SafeText, nullable=False),
    sa.Column("cost_usd", sa.Double, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sqlite_autoincrement=True,
)

#: The classifier's predictions. For a checked one, `verdict` is right, or what was wrong: function or arguments.
trials = sa.Table(
    "function_trials",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("run_id", sa.Text, nullable=False, unique=True),
    sa.Column("embedder", SafeText, nullable=False),
    sa.Column("evidence", sa.JSON, nullable=False),
    sa.Column("accepted", sa.Boolean, nullable=False),
    sa.Column("verdict", sa.Text),
    sqlite_autoincrement=True,
)

#: The candidates' features for a request, and the row of the function that the model chose.
rankings = sa.Table(
    "function_rankings",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("run_id", sa.Text, nullable=False, unique=True),
    sa.Column("features", sa.LargeBinary, nullable=False),
    sa.Column("chosen", sa.Integer, nullable=False),
    sqlite_autoincrement=True,
)

#: For each stem, a compressed bitmap of the ids of the functions whose hints or examples have it.
stems = sa.Table(
    "function_stems",
    metadata,
    sa.Column("stem", SafeText, primary_key=True),
    sa.Column("functions", sa.LargeBinary, nullable=False),
)

# The tables below are made from those above, and are made again if their rows are deleted.

vectors = sa.Table(
    "function_vectors",
    metadata,
    sa.Column("phrase", sa.BigInteger, primary_key=True),
    sa.Column("embedder", SafeText, primary_key=True),
    sa.Column("vector", sa.LargeBinary, nullable=False),
)

#: A function's index entry at a revision: the mean of its vectors, and its text for keyword search.
profiles = sa.Table(
    "function_profiles",
    metadata,
    sa.Column("function_id", sa.BigInteger, primary_key=True),
    sa.Column("embedder", SafeText, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("centre", sa.LargeBinary),
    sa.Column("text", SafeText, nullable=False),
)

#: Taggers, calibrations and rankers, as arrays and JSON.
models = sa.Table(
    "function_models",
    metadata,
    sa.Column("name", SafeText, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
)
