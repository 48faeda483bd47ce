"""Record when each version of a function was retired."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.add_column(
        "function_snapshots", sa.Column("retired_at", sa.Double(), nullable=False, server_default="0")
    )
