"""The table of projects. FreeIPA holds their members."""

import sqlalchemy as sa

from gpudesk.core.database.tables import METADATA, NAME

PROJECTS = sa.Table(
    "projects",
    METADATA,
    sa.Column("name", NAME, primary_key=True),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("owner", NAME, nullable=False),
    sa.Column("is_open", sa.Boolean, nullable=False),
)
