"""The table of notebooks' starts."""

import sqlalchemy as sa

from gpudesk.core.database.tables import METADATA, NAME

STARTS = sa.Table(
    "starts",
    METADATA,
    sa.Column("launch", sa.String(32), primary_key=True),
    sa.Column("user", NAME, nullable=False, index=True),
    sa.Column("asked_at", sa.Double, nullable=False, index=True),
    sa.Column("options", sa.Text, nullable=False),
    sa.Column("job_id", NAME, nullable=False),
    *(sa.Column(name, sa.Double) for name in ("started_at", "ended_at")),
    sa.Column("kind", NAME, nullable=False),
    *(sa.Column(name, sa.Text, nullable=False) for name in ("cause", "log")),
)
