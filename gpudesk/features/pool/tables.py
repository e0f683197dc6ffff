"""The tables of loans and GPUs. A GPU's row names one loan at most, so none can be promised twice."""

import sqlalchemy as sa

from gpudesk.core.database.tables import METADATA, NAME, STATE

LOANS = sa.Table(
    "pool_loans",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    *(sa.Column(name, NAME, nullable=False) for name in ("user", "account", "server", "host", "model")),
    *(sa.Column(name, sa.Integer, nullable=False) for name in ("gpus", "seconds", "failures")),
    *(sa.Column(name, sa.Text, nullable=False) for name in ("reason", "note")),
    *(sa.Column(name, sa.Double, nullable=False) for name in ("since", "ends_at")),
    sa.Column("state", STATE, nullable=False),
    sa.Column("is_warned", sa.Boolean, nullable=False),
    # Old loans are deleted, and their numbers live on in the usage records.
    sqlite_autoincrement=True,
)
GPUS = sa.Table(
    "pool_gpus",
    METADATA,
    sa.Column("device", NAME, primary_key=True),
    *(sa.Column(name, NAME, nullable=False) for name in ("name", "model", "node")),
    *(sa.Column(name, NAME) for name in ("host", "moving_to")),
    *(sa.Column(name, sa.Double, nullable=False) for name in ("settles_at", "failed_at", "recall_at")),
    sa.Column("problem", sa.Text, nullable=False),
    sa.Column("loan", sa.Integer),
    sa.Column("is_out", sa.Boolean, nullable=False),
)
