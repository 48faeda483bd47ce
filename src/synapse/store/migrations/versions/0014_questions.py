"""Store questions with their answers beside approvals, and a preview of what an approved call will change."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("approvals", sa.Column("kind", sa.Text(), nullable=False, server_default="approval"))
    op.add_column("approvals", sa.Column("preview", sa.Text(), nullable=False, server_default=""))
    op.add_column("approvals", sa.Column("answer", sa.Text()))
