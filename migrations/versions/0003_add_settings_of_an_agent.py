"""Add an agent's further settings, its readiness and degradation, and the drains that admins keep."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("check_seconds", "timeout_seconds"):
        op.add_column("agents", sa.Column(name, sa.Integer(), nullable=False, server_default="0"))
    for name in ("drained_by", "managed_by", "inherited", "not_ready", "degraded"):
        op.add_column("agents", sa.Column(name, sa.Text()))
    op.add_column("leases", sa.Column("not_ready", sa.Text()))
    op.add_column("history", sa.Column("condition", sa.Text()))
    op.create_table(
        "drains",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("drained_by", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="drains_pkey"),
    )
