"""The tables for the GPU pool."""

import sqlalchemy as sa
from alembic import op

revision = "006"
down_revision = "005"


def upgrade() -> None:
    op.create_table(
        "pool_loans",
        sa.Column("id", sa.Integer(), primary_key=True),
        *(
            sa.Column(name, sa.String(255), nullable=False)
            for name in ("user", "account", "server", "host", "model")
        ),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("gpus", "seconds", "failures")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("reason", "note")),
        *(sa.Column(name, sa.Double(), nullable=False) for name in ("since", "ends_at")),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("is_warned", sa.Boolean(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "pool_gpus",
        sa.Column("device", sa.String(255), primary_key=True),
        *(sa.Column(name, sa.String(255), nullable=False) for name in ("name", "model", "node")),
        *(sa.Column(name, sa.String(255)) for name in ("host", "moving_to")),
        *(sa.Column(name, sa.Double(), nullable=False) for name in ("settles_at", "failed_at", "recall_at")),
        sa.Column("problem", sa.Text(), nullable=False),
        sa.Column("loan", sa.Integer()),
        sa.Column("is_out", sa.Boolean(), nullable=False),
    )
