"""The tables of the usage reports. Amounts are GPU seconds, and days are those of the site's time zone."""

import sqlalchemy as sa

from gpudesk.core.database.tables import METADATA, NAME, STATE


def _tallies(name: str) -> sa.Table:
    return sa.Table(
        name,
        METADATA,
        sa.Column("day", sa.Date, primary_key=True),
        sa.Column("line", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("user", NAME, nullable=False),
        sa.Column("account", NAME, nullable=False),
        sa.Column("gpu", NAME, nullable=False),
        sa.Column("held", sa.Double, nullable=False),
        sa.Column("measured", sa.Double, nullable=False),
        sa.Column("busy", sa.Double, nullable=False),
        sa.Column("won_back", sa.Double, nullable=False),
        sa.Column("waits", sa.JSON, nullable=False),
        sa.Column("hours", sa.JSON, nullable=False),
        sa.Column("kind", NAME, nullable=False, server_default=""),
        sa.Index(f"ix_{name}_user", "user", "day"),
    )


USAGE_DAYS = _tallies("usage_days")
# The sums of finished months, under their first day.
USAGE_MONTHS = _tallies("usage_months")
CAPACITY = sa.Table(
    "usage_capacity",
    METADATA,
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("by_gpu", sa.JSON, nullable=False),
)
SAMPLES = sa.Table(
    "usage_samples",
    METADATA,
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("user", NAME, primary_key=True),
    sa.Column("job_id", STATE, primary_key=True),
    sa.Column("samples", sa.BigInteger, nullable=False),
    sa.Column("busy_samples", sa.BigInteger, nullable=False),
)
