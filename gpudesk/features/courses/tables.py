"""The tables of courses, their rosters and labs, and of who has signed in."""

import sqlalchemy as sa

from gpudesk.core.database.tables import METADATA, NAME, STATE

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
