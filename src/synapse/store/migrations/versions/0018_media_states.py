"""Follow requests until Plex has them, and store problems, people's choices and past recommendations."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    for column in (
        sa.Column("instance", sa.Text(), nullable=False, server_default=""),
        sa.Column("totals", sa.JSON(), nullable=False, server_default="{}"),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("tracked", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("history_from", sa.BigInteger(), nullable=True),
        sa.Column("failure", sa.Text(), nullable=True),
    ):
        op.add_column("media_requests", column)
    op.execute("UPDATE media_requests SET tracked = TRUE WHERE status IN ('added', 'available')")
    op.execute("UPDATE media_requests SET status = 'approved' WHERE status = 'added'")
    # A film's arrival is now recorded as that of season 0.
    op.execute("UPDATE media_requests SET delivered = '[0]' WHERE status = 'available' AND kind = 'movie'")
    op.add_column(
        "media_announcements", sa.Column("forwarded", sa.Boolean(), nullable=False, server_default=sa.true())
    )
    op.create_table(
        "media_problems",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("media_id", sa.BigInteger(), nullable=False),
        sa.Column("instance", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("year", sa.Integer(), nullable=True),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("complaints", sa.JSON(), nullable=False),
        sa.Column("reporters", sa.JSON(), nullable=False),
        sa.Column("part_ids", sa.JSON(), nullable=False),
        sa.Column("file_id", sa.BigInteger(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("grab_id", sa.BigInteger(), nullable=True),
        sa.Column("release", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("decided_by", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("shown", sa.Integer(), nullable=False),
        sa.Column("message_id", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_media_problems")),
    )
    op.create_index(op.f("ix_media_problems_status"), "media_problems", ["status"], unique=False)
    op.create_table(
        "media_people",
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("roles", sa.JSON(), nullable=False),
        sa.Column("delivery", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("caller", name=op.f("pk_media_people")),
    )
    op.create_table(
        "media_suggestions",
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("caller", "key", name=op.f("pk_media_suggestions")),
    )
