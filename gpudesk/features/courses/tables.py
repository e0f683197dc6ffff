"""The tables of courses, their rosters, labs and assignments, and of who has signed in."""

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
    sa.Column("is_deleted", sa.Boolean, nullable=False, server_default=sa.false()),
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
ASSIGNMENTS = sa.Table(
    "assignments",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("course", NAME, sa.ForeignKey("courses.name"), nullable=False),
    sa.Column("name", NAME, nullable=False),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("checksum", sa.String(64), nullable=False),
    sa.Column("release_at", sa.Double, nullable=False),
    sa.Column("due_at", sa.Double),
    sa.Column("takes_late_work", sa.Boolean, nullable=False),
    sa.Column("late_percent", sa.Integer, nullable=False),
    sa.Column("most_points", sa.Double, nullable=False),
    sa.UniqueConstraint("course", "name", name="one_name_in_a_course"),
)
ASSIGNMENT_STUDENTS = sa.Table(
    "assignment_students",
    METADATA,
    sa.Column("assignment", sa.Integer, sa.ForeignKey("assignments.id"), primary_key=True),
    sa.Column("login", NAME, primary_key=True),
    sa.Column("fetched_at", sa.Double),
    sa.Column("due_at", sa.Double),
    sa.Column("graded_version", sa.Integer),
    sa.Column("points", sa.Double),
    sa.Column("comment", sa.Text),
    sa.Column("released_at", sa.Double),
)
SUBMISSIONS = sa.Table(
    "submissions",
    METADATA,
    sa.Column("assignment", sa.Integer, sa.ForeignKey("assignments.id"), primary_key=True),
    sa.Column("login", NAME, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("checksum", sa.String(64), nullable=False),
    sa.Column("size", sa.Integer, nullable=False),
    sa.Column("files", sa.Integer, nullable=False),
)
ANNOUNCEMENTS = sa.Table(
    "announcements",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("course", NAME, sa.ForeignKey("courses.name"), nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
)
