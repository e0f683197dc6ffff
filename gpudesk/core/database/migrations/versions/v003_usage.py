"""The tables for usage."""

import sqlalchemy as sa
from alembic import op

revision = "003"
down_revision = "002"


def upgrade() -> None:
    for name in ("usage_days", "usage_months"):
        op.create_table(
            name,
            sa.Column("day", sa.Date(), primary_key=True),
            sa.Column("line", sa.Integer(), primary_key=True, autoincrement=False),
            *(sa.Column(text, sa.String(255), nullable=False) for text in ("user", "account", "gpu")),
            *(
                sa.Column(sum_, sa.Double(), nullable=False)
                for sum_ in ("held", "measured", "busy", "won_back")
            ),
            sa.Column("waits", sa.JSON(), nullable=False),
            sa.Column("hours", sa.JSON(), nullable=False),
        )
        op.create_index(f"ix_{name}_user", name, ["user", "day"])
    op.create_table(
        "usage_capacity",
        sa.Column("day", sa.Date(), primary_key=True),
        sa.Column("by_gpu", sa.JSON(), nullable=False),
    )
    op.create_table(
        "usage_samples",
        sa.Column("day", sa.Date(), primary_key=True),
        sa.Column("user", sa.String(255), primary_key=True),
        sa.Column("job_id", sa.String(16), primary_key=True),
        sa.Column("samples", sa.BigInteger(), nullable=False),
        sa.Column("busy_samples", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "report_marks",
        sa.Column("name", sa.String(16), primary_key=True),
        sa.Column("value", sa.JSON(), nullable=False),
    )
