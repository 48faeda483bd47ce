"""Add the index from stems to functions. It is filled when it is first needed."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.create_table(
        "function_stems",
        sa.Column("stem", sa.Text(), nullable=False),
        sa.Column("functions", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("stem", name=op.f("pk_function_stems")),
    )
