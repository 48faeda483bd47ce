"""Keep when a session was last used and whether it asks before edits; and a run's options and its mark."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("sessions", sa.Column("updated_at", sa.Double(), nullable=False, server_default="0"))
    op.add_column(
        "sessions", sa.Column("confirm_writes", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("runs", sa.Column("options", sa.JSON()))
    op.add_column("runs", sa.Column("marked_wrong", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute(
        "UPDATE sessions SET updated_at = "
        "coalesce((SELECT max(created_at) FROM runs WHERE session_id = sessions.id), created_at)"
    )
    op.create_index("ix_sessions_caller_updated_at", "sessions", ["caller", "updated_at"])
    # A mark did not name its run. It was put on the last one that had given that answer.
    op.execute(
        "UPDATE runs SET marked_wrong = true WHERE id IN (SELECT ("
        "SELECT e.run_id FROM function_executions e JOIN runs r ON r.id = e.run_id "
        "WHERE e.version_id = m.version_id AND r.request = m.request AND e.at <= m.at ORDER BY e.at DESC LIMIT 1"
        ") FROM function_rejections m)"
    )
