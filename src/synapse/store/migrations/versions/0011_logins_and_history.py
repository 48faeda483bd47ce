"""The page's logins, and the examples that each retired function version had."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "logins",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "function_snapshots",
        sa.Column("version_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("examples", sa.JSON(), nullable=False),
    )
