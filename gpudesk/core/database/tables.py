"""The tables that features share. A change to any table needs a migration. Times are seconds since 1970."""

import sqlalchemy as sa

METADATA = sa.MetaData()
NAME = sa.String(255)
STATE = sa.String(16)


def insert_unless_there(table: sa.Table) -> sa.Insert:
    """For a row that two transactions may add at once."""
    return table.insert().prefix_with("OR IGNORE", dialect="sqlite").prefix_with("IGNORE", dialect="mariadb")


EVENTS = sa.Table(
    "events",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("actor", NAME, nullable=False),
    sa.Column("kind", sa.String(32), nullable=False),
    sa.Column("text", sa.Text, nullable=False),
)
MESSAGES = sa.Table(
    "messages",
    METADATA,
    sa.Column("event_id", sa.ForeignKey("events.id"), primary_key=True),
    sa.Column("recipient", NAME, primary_key=True, index=True),
    sa.Column("is_read", sa.Boolean, nullable=False),
    sa.Column("is_urgent", sa.Boolean, nullable=False),
    sa.Column("is_to_mail", sa.Boolean, nullable=False, index=True),
)
ACCEPTANCES = sa.Table(
    "acceptances",
    METADATA,
    sa.Column("user", NAME, primary_key=True),
    sa.Column("digest", sa.String(64), primary_key=True),
)
# Copies from FreeIPA, which the portal cannot read. Nothing is decided by them.
COPIES = sa.Table(
    "copies",
    METADATA,
    sa.Column("kind", STATE, primary_key=True),
    sa.Column("name", NAME, primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),
)
# What the worker has to remember over a restart.
MARKS = sa.Table(
    "report_marks",
    METADATA,
    sa.Column("name", STATE, primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),
)
OUTSIDE_USE = sa.Table(
    "outside_use",
    METADATA,
    sa.Column("source", STATE, primary_key=True),
    sa.Column("key", NAME, primary_key=True),
    sa.Column("user", NAME, nullable=False),
    sa.Column("gpu", NAME, nullable=False),
    sa.Column("gpus", sa.Integer, nullable=False),
    sa.Column("start", sa.Double, nullable=False),
    sa.Column("end", sa.Double, nullable=False, index=True),
    sa.Column("account", NAME, nullable=False),
    sa.Column("waited", sa.Integer, nullable=False),
    sa.Column("given_back", sa.Integer, nullable=False),
)
