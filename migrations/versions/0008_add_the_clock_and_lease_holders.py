"""Keep the time that deadlines go by, and the token that holds each lease."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    clock = op.create_table(
        "clock",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("reading", sa.Double(), nullable=False),
        sa.Column("stored_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="clock_pkey"),
    )
    op.bulk_insert(clock, [{"id": 1, "reading": 0, "stored_at": 0}])
    op.add_column("leases", sa.Column("holder", sa.Text()))
    op.add_column("agents", sa.Column("lapse_reason", sa.Text()))
