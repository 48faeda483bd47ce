"""What runs did to files, for undo, and which versions of files each conversation has read."""

import sqlalchemy as sa

from synapse.store.columns import SafeText, Serial, metadata

#: `kind` is "file" (`before` and `after` are its content; with no mode, it did not exist), "move" (`after` is
#: the new path) or "commit" (they are commit ids). A run's changes are "made", or "kept" where undo left them.
#: Undo's own are "reverted", or "not redone" where redo left them. A row that was reversed is "undone".
#: The kind "stage", always with the status "staged", has a path's entries in git's index.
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
    # A regular file's content is the digest of a copy in the blob store, not the bytes themselves.
    sa.Column("in_blobs", sa.Boolean, nullable=False, server_default=sa.false()),
    # False if someone other than the run may have made the change.
    sa.Column("certain", sa.Boolean, nullable=False, server_default=sa.true()),
    sa.Index(None, "workspace", "id"),
)

file_reads = sa.Table(
    "file_reads",
    metadata,
    sa.Column("session_id", SafeText, primary_key=True),
    sa.Column("path", sa.LargeBinary, primary_key=True),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False, index=True),
)
