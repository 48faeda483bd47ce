"""Each function version's hints, and how often a model has been asked for them."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("function_versions", sa.Column("hints", sa.JSON(), nullable=True))
    op.add_column("functions", sa.Column("hint_attempts", sa.Integer(), nullable=False, server_default="0"))
