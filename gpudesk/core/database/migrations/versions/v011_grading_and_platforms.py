"""Autograding, courses' environments and private repositories, and learning platforms."""

import sqlalchemy as sa
from alembic import op

revision = "011"
down_revision = "010"
NAME, STATE = sa.String(255), sa.String(16)


def upgrade() -> None:
    op.add_column("courses", sa.Column("environment", sa.JSON))
    op.add_column("courses", sa.Column("repository", sa.JSON))
    op.add_column("assignments", sa.Column("autograding", sa.JSON))
    op.add_column(
        "assignment_students",
        sa.Column("is_automatic", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.add_column("assignment_students", sa.Column("sent_stamp", sa.String(16)))
    op.create_table(
        "course_jobs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("course", NAME, sa.ForeignKey("courses.name"), nullable=False),
        sa.Column("assignment", sa.Integer, sa.ForeignKey("assignments.id")),
        sa.Column("login", NAME, nullable=False),
        sa.Column("wish", sa.JSON, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("state", STATE, nullable=False, index=True),
        sa.Column("user", NAME, nullable=False),
        sa.Column("launch", sa.String(32), nullable=False),
        sa.Column("job_id", sa.String(32), nullable=False),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("log", sa.Text, nullable=False),
        sa.Column("result", sa.JSON),
    )
    op.create_table(
        "platform_courses",
        sa.Column("course", NAME, sa.ForeignKey("courses.name"), primary_key=True),
        sa.Column("platform", NAME, nullable=False),
        sa.Column("context", sa.String(64), nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("services", sa.JSON, nullable=False),
        sa.Column("members", sa.JSON),
        sa.Column("synced_at", sa.Double, nullable=False),
        sa.Column("roster_problem", sa.Text, nullable=False),
        sa.Column("grades_problem", sa.Text, nullable=False),
        sa.UniqueConstraint("platform", "context", name="one_course_for_a_context"),
    )
    op.create_table(
        "platform_links",
        sa.Column("course", NAME, sa.ForeignKey("courses.name"), primary_key=True),
        sa.Column("link", sa.String(64), primary_key=True),
        sa.Column("assignment", NAME, nullable=False),
        sa.Column("services", sa.JSON, nullable=False),
    )
    op.create_table(
        "platform_accounts",
        sa.Column("platform", NAME, primary_key=True),
        sa.Column("login", NAME, primary_key=True),
        sa.Column("uid", sa.BigInteger, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("digest", sa.String(64), nullable=False, unique=True),
    )
