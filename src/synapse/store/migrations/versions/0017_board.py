"""Add the board, each schedule's last answer, the state of webhooks, and indexes for filtering runs."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("schedules", sa.Column("pinned", sa.JSON()))
    for name in ("answer", "error", "difference"):
        op.add_column("schedules", sa.Column(name, sa.Text()))
    for name in ("answered_at", "checked_at", "changed_at"):
        op.add_column("schedules", sa.Column(name, sa.Double()))
    for name in ("caller", "status"):
        op.create_index(f"ix_runs_{name}_created_at", "runs", [name, "created_at"])
    op.create_table(
        "webhooks",
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("is_default", sa.Boolean(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("url", name=op.f("pk_webhooks")),
    )
    op.create_table(
        "pins",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("call", sa.JSON(), nullable=False),
        sa.Column("host", sa.Text()),
        sa.Column("workspace", sa.Text()),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("every", sa.Integer(), nullable=False),
        sa.Column("next_at", sa.Double(), nullable=False),
        sa.Column("answer", sa.Text()),
        sa.Column("answered_at", sa.Double()),
        sa.Column("figures", sa.JSON()),
        sa.Column("figure", sa.Text()),
        sa.Column("checked_at", sa.Double()),
        sa.Column("run_id", sa.Text()),
        sa.Column("elapsed_ms", sa.Double()),
        sa.Column("error", sa.Text()),
        sa.Column("refreshes", sa.Integer(), nullable=False),
        sa.Column("schedule_id", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pins")),
    )
    op.create_index(op.f("ix_pins_caller"), "pins", ["caller"])
    op.create_table(
        "pin_readings",
        sa.Column("pin_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False, autoincrement=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("figures", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("pin_id", "number", name=op.f("pk_pin_readings")),
    )
