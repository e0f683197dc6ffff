"""The table of the data sets that instructors have registered."""

import sqlalchemy as sa

from gpudesk.core.database.tables import METADATA, NAME

DATA_SETS = sa.Table(
    "data_sets",
    METADATA,
    sa.Column("name", NAME, primary_key=True),
    sa.Column("path", sa.Text, nullable=False),
    sa.Column("description", sa.Text, nullable=False),
    sa.Column("kind", NAME, nullable=False),
    sa.Column("groups", sa.JSON, nullable=False),
    sa.Column("owner", NAME, nullable=False),
    sa.Column("owner_uid", sa.BigInteger, nullable=False),
    sa.Column("on_premises", sa.Boolean, nullable=False, server_default=sa.false()),
)
