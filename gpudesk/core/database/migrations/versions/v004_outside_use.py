"""The table for GPU use outside Slurm."""

import sqlalchemy as sa
from alembic import op

revision = "004"
down_revision = "003"


def upgrade() -> None:
    op.create_table(
        "outside_use",
        sa.Column("source", sa.String(16), primary_key=True),
        sa.Column("key", sa.String(255), primary_key=True),
        sa.Column("user", sa.String(255), nullable=False),
        sa.Column("gpu", sa.String(255), nullable=False),
        sa.Column("gpus", sa.Integer(), nullable=False),
        sa.Column("start", sa.Double(), nullable=False),
        sa.Column("end", sa.Double(), nullable=False, index=True),
        sa.Column("account", sa.String(255), nullable=False),
        sa.Column("waited", sa.Integer(), nullable=False),
        sa.Column("given_back", sa.Integer(), nullable=False),
    )
