"""The tables of instances, of the jobs that were considered, and of decisions."""

import sqlalchemy as sa

from gpudesk.core.database.tables import METADATA, NAME, STATE

RENTALS = sa.Table(
    "cloud_rentals",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("node", NAME, nullable=False),
    sa.Column("per_hour", sa.Double, nullable=False),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("paid_until", sa.Double, nullable=False),
    sa.Column("ended_at", sa.Double, index=True),
    sa.Column("problem", sa.Text, nullable=False),
)
CANDIDATES = sa.Table(
    "cloud_cases",
    METADATA,
    sa.Column("job_id", NAME, primary_key=True),
    sa.Column("user", NAME, nullable=False),
    sa.Column("state", STATE, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("patience", sa.Double),
    sa.Column("restarts", sa.Integer, nullable=False),
    sa.Column("promise", sa.Double, nullable=False),
    sa.Column("sent_at", sa.Double),
)
DECISIONS = sa.Table(
    "cloud_decisions",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("at", sa.Double, nullable=False, index=True),
    sa.Column("subject", NAME, nullable=False),
    sa.Column("user", NAME, nullable=False),
    sa.Column("decision", STATE, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
)
