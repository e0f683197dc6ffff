"""The cloud's books, and the mark on data sets that may not go there."""

import sqlalchemy as sa
from alembic import op

revision = "005"
down_revision = "004"


def upgrade() -> None:
    op.add_column(
        "data_sets", sa.Column("on_premises", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.create_table(
        "cloud_rentals",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("node", sa.String(255), nullable=False),
        sa.Column("per_hour", sa.Double, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("paid_until", sa.Double, nullable=False),
        sa.Column("ended_at", sa.Double, index=True),
        sa.Column("problem", sa.Text, nullable=False),
    )
    op.create_table(
        "cloud_cases",
        sa.Column("job_id", sa.String(255), primary_key=True),
        sa.Column("user", sa.String(255), nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("patience", sa.Double),
        sa.Column("restarts", sa.Integer, nullable=False),
        sa.Column("promise", sa.Double, nullable=False),
        sa.Column("sent_at", sa.Double),
    )
    op.create_table(
        "cloud_decisions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("at", sa.Double, nullable=False, index=True),
        sa.Column("subject", sa.String(255), nullable=False),
        sa.Column("user", sa.String(255), nullable=False),
        sa.Column("decision", sa.String(16), nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
    )
