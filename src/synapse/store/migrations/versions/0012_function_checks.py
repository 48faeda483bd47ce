"""The file formats and documents that a function version rests on, and whether it may write unasked."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("function_versions", sa.Column("formats", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("function_versions", sa.Column("documents", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("function_versions", sa.Column("allowed_by", sa.Text(), nullable=True))
