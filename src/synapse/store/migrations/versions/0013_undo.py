"""Keep undo's copies on disk, mark changes of unknown authorship, and log which files were read."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column(
        "file_changes", sa.Column("in_blobs", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column(
        "file_changes", sa.Column("certain", sa.Boolean(), nullable=False, server_default=sa.true())
    )
    op.create_table(
        "file_reads",
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("path", sa.LargeBinary(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("session_id", "path", name=op.f("pk_file_reads")),
    )
    op.create_index(op.f("ix_file_reads_at"), "file_reads", ["at"], unique=False)
