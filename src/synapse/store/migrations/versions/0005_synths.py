"""Instances of synths."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "synth_instances",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("synth", sa.Text(), nullable=False),
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("memory", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("held_run", sa.Text(), nullable=True),
        sa.Column("held_key", sa.Text(), nullable=True),
        sa.Column("held_process", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_synth_instances")),
    )
    op.create_index(
        op.f("ix_synth_instances_synth_created_at"), "synth_instances", ["synth", "created_at"], unique=False
    )
