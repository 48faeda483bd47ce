"""Keep each synth instance's history and source, and the arguments that an approver edits."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.create_table(
        "synth_history",
        sa.Column("instance_id", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("trigger", sa.Text()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("changes", sa.Text(), nullable=False),
        sa.Column("removed", sa.Text()),
        sa.Column("run_id", sa.Text()),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("instance_id", "version", name=op.f("pk_synth_history")),
    )
    # The history of an existing instance begins with its present state and memory.
    op.execute(
        "INSERT INTO synth_history (instance_id, version, state, changes, at)"
        " SELECT id, version, state, memory, updated_at FROM synth_instances"
    )
    op.add_column("synth_instances", sa.Column("source", sa.Text()))
    op.add_column("synth_instances", sa.Column("forked_from", sa.Text()))
    op.add_column("approvals", sa.Column("editable", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("approvals", sa.Column("edits", sa.JSON()))
