"""The table of requests for more GPUs."""

import sqlalchemy as sa

from gpudesk.core.database.tables import METADATA, NAME, STATE

GRANTS = sa.Table(
    "grants",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("user", NAME, nullable=False),
    sa.Column("partition", NAME, nullable=False),
    sa.Column("gpus", sa.Integer, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("asked_at", sa.Double, nullable=False),
    sa.Column("ends_at", sa.Double, nullable=False),
    sa.Column("state", STATE, nullable=False, index=True),
    sa.Column("changed_by", NAME),
    sa.Column("reclaim_at", sa.Double),
)
