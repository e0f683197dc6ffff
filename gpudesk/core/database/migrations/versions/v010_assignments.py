"""Assignments, submissions, grades and announcements, and courses that were deleted."""

import sqlalchemy as sa
from alembic import op

revision = "010"
down_revision = "009"
NAME = sa.String(255)


def upgrade() -> None:
    op.add_column("courses", sa.Column("is_deleted", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_table(
        "assignments",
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
    op.create_table(
        "assignment_students",
        sa.Column("assignment", sa.Integer, sa.ForeignKey("assignments.id"), primary_key=True),
        sa.Column("login", NAME, primary_key=True),
        sa.Column("fetched_at", sa.Double),
        sa.Column("due_at", sa.Double),
        sa.Column("graded_version", sa.Integer),
        sa.Column("points", sa.Double),
        sa.Column("comment", sa.Text),
        sa.Column("released_at", sa.Double),
    )
    op.create_table(
        "submissions",
        sa.Column("assignment", sa.Integer, sa.ForeignKey("assignments.id"), primary_key=True),
        sa.Column("login", NAME, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("checksum", sa.String(64), nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("files", sa.Integer, nullable=False),
    )
    op.create_table(
        "announcements",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("course", NAME, sa.ForeignKey("courses.name"), nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
    )
