"""The table of exceptions, and of requests for them."""

import sqlalchemy as sa

from gpudesk.core.database.tables import METADATA, NAME, STATE

EXCEPTIONS = sa.Table(
    "exceptions",
    METADATA,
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
