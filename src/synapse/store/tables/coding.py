"""What runs did to files, kept so that it can be undone."""

import sqlalchemy as sa

from synapse.store.columns import SafeText, Serial, metadata

#: `kind` is "file" (`before` and `after` are its bytes; with no mode, it did not exist), "move" (`after` is
#: the new path) or "commit" (they are commit ids). `status` is "made", "undone" or "kept".
file_changes = sa.Table(
    "file_changes",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("workspace", SafeText, nullable=False),
    sa.Column("run_id", sa.Text, nullable=False, index=True),
    sa.Column("kind", sa.Text, nullable=False),
    # File names need not be text.
    sa.Column("path", sa.LargeBinary, nullable=False),
    sa.Column("before", sa.LargeBinary, nullable=False),
    sa.Column("before_mode", sa.Integer),
    sa.Column("after", sa.LargeBinary, nullable=False),
    sa.Column("after_mode", sa.Integer),
    sa.Column("status", sa.Text, nullable=False),
    sa.Index(None, "workspace", "id"),
)
