"""The database's tables. A change here needs a migration. Times are seconds since 1970."""

import sqlalchemy as sa

METADATA = sa.MetaData()
NAME = sa.String(255)
STATE = sa.String(16)


def insert_unless_there(table: sa.Table) -> sa.Insert:
    """For a row that two transactions may add at once."""
    return table.insert().prefix_with("OR IGNORE", dialect="sqlite").prefix_with("IGNORE", dialect="mariadb")


REQUESTS = sa.Table(
    "requests",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("asked_at", sa.Double, nullable=False),
    sa.Column("user", NAME, nullable=False),
    sa.Column("action", sa.String(32), nullable=False),
    sa.Column("arguments", sa.JSON, nullable=False),
    sa.Column("state", STATE, nullable=False, index=True),
    sa.Column("status", sa.Integer),
    sa.Column("message", sa.Text),
    sa.Column("result", sa.JSON),
    # Answered requests are deleted, and a late reader must not meet another under the same id.
    sqlite_autoincrement=True,
)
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
GRANTS = sa.Table(
    "grants",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("user", NAME, nullable=False),
    sa.Column("partition", NAME, nullable=False),
    sa.Column("gpus", sa.Integer, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("asked_at", sa.Double, nullable=False),
    sa.Column("ends_at", sa.Double, nullable=False),
    sa.Column("state", STATE, nullable=False, index=True),
    sa.Column("changed_by", NAME),
    sa.Column("reclaim_at", sa.Double),
)
PROJECTS = sa.Table(
    "projects",
    METADATA,
    sa.Column("name", NAME, primary_key=True),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("owner", NAME, nullable=False),
    sa.Column("is_open", sa.Boolean, nullable=False),
)
ACCEPTANCES = sa.Table(
    "acceptances",
    METADATA,
    sa.Column("user", NAME, primary_key=True),
    sa.Column("digest", sa.String(64), primary_key=True),
)
COURSES = sa.Table(
    "courses",
    METADATA,
    sa.Column("name", NAME, primary_key=True),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("owner", NAME, nullable=False),
    sa.Column("assistants", sa.JSON, nullable=False),
    sa.Column("profiles", sa.JSON, nullable=False),
    sa.Column("image", NAME, nullable=False),
    sa.Column("gpu_hours", sa.Integer, nullable=False),
    sa.Column("material", sa.Text, nullable=False),
    sa.Column("ends_at", sa.Double, nullable=False),
    sa.Column("draft", sa.JSON),
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("applied", sa.String(32), nullable=False),
    sa.Column("percent", sa.Integer, nullable=False),
    sa.Column("problem", sa.Text, nullable=False),
)
STUDENTS = sa.Table(
    "students",
    METADATA,
    sa.Column("course", sa.ForeignKey("courses.name"), primary_key=True),
    sa.Column("login", NAME, primary_key=True),
    sa.Column("email", sa.Text),
    sa.Column("given_name", sa.Text, nullable=False),
    sa.Column("family_name", sa.Text, nullable=False),
    sa.Column("state", STATE, nullable=False),
    sa.Column("problem", sa.Text, nullable=False),
    sa.Column("uid", sa.BigInteger),
    sa.Column("is_made_here", sa.Boolean, nullable=False),
    sa.Column("password", sa.Text),
    sa.Column("by_mail", sa.Boolean, nullable=False),
    sa.Column("extra_hours", sa.Integer, nullable=False),
    sa.Column("password_given_at", sa.Double),
)
LABS = sa.Table(
    "labs",
    METADATA,
    sa.Column("course", sa.ForeignKey("courses.name"), primary_key=True),
    sa.Column("start", sa.BigInteger, primary_key=True),
    sa.Column("end", sa.BigInteger, nullable=False),
    sa.Column("profile", NAME, nullable=False),
    sa.Column("nodes", sa.JSON, nullable=False),
)
LOGINS = sa.Table(
    "logins",
    METADATA,
    sa.Column("user", NAME, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
)
# Copies from FreeIPA, which the portal cannot read. Nothing is decided by them.
COPIES = sa.Table(
    "copies",
    METADATA,
    sa.Column("kind", STATE, primary_key=True),
    sa.Column("name", NAME, primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),
)
