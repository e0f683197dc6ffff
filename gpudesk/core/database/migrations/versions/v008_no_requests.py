"""Requests reach the worker over its socket. None outlived the two minutes that its asker waited."""

from alembic import op

revision = "008"
down_revision = "007"


def upgrade() -> None:
    op.drop_table("requests")
