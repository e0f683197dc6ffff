"""When a one-time password was handed out. Those of dropped students go."""

import sqlalchemy as sa
from alembic import op

revision = "007"
down_revision = "006"


def upgrade() -> None:
    op.add_column("students", sa.Column("password_given_at", sa.Double()))
    # Until now a password was deleted as it was handed out, at a time that nobody noted.
    op.execute("UPDATE students SET password_given_at = 0 WHERE password IS NULL AND is_made_here")
    op.execute("UPDATE students SET password = NULL WHERE state = 'dropped'")
    # The worker applies each course again, which opens dropped students' hand-in folders to them.
    op.execute("UPDATE courses SET revision = revision + 1")
