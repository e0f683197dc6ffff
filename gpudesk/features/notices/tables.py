"""The table of notices."""

import sqlalchemy as sa

from gpudesk.core.database.tables import METADATA

NOTICES = sa.Table(
    "notices",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("text", sa.Text, nullable=False),
    *(sa.Column(name, sa.Double, nullable=False) for name in ("start", "end")),
    sa.Column("nodes", sa.JSON, nullable=False),
    # A number names a reservation, and what JupyterLab has shown.
    sqlite_autoincrement=True,
)
