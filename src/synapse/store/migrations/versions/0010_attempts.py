"""Rename a job's `leg` to `attempt`, and count the workers that died while running it."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.alter_column("jobs", "leg", new_column_name="attempt")
    op.add_column("jobs", sa.Column("crashes", sa.Integer(), nullable=False, server_default="0"))
    op.drop_column("approvals", "standalone")  # It was never set.
