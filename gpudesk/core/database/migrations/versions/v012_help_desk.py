"""Exceptions, notices, and the history of notebooks' starts."""

import sqlalchemy as sa
from alembic import op

revision = "012"
down_revision = "011"
NAME, STATE = sa.String(255), sa.String(16)


def upgrade() -> None:
    op.create_table(
        "exceptions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("user", NAME, nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("gpu_hours", "storage_gb", "max_hours")),
        sa.Column("profile", NAME, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("ends_at", sa.Double, nullable=False),
        sa.Column("state", STATE, nullable=False, index=True),
        sa.Column("changed_by", NAME, nullable=False),
        sa.Column("is_warned", sa.Boolean, nullable=False),
    )
    op.create_table(
        "notices",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("text", sa.Text, nullable=False),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("start", "end")),
        sa.Column("nodes", sa.JSON, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "starts",
        sa.Column("launch", sa.String(32), primary_key=True),
        sa.Column("user", NAME, nullable=False, index=True),
        sa.Column("asked_at", sa.Double, nullable=False, index=True),
        sa.Column("options", sa.Text, nullable=False),
        sa.Column("job_id", NAME, nullable=False),
        *(sa.Column(name, sa.Double) for name in ("started_at", "ended_at")),
        sa.Column("kind", NAME, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("cause", "log")),
    )
