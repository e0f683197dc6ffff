"""The usage records say what kind of job held the GPU."""

import sqlalchemy as sa
from alembic import op

revision = "009"
down_revision = "008"


def upgrade() -> None:
    for table in ("usage_days", "usage_months"):
        op.add_column(table, sa.Column("kind", sa.String(255), nullable=False, server_default=""))
