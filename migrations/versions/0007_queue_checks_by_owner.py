"""Queue checks by lane and owner, let one agent be stale, and record when no crawler ran."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("agents", sa.Column("stale", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("checks", sa.Column("owner", sa.Text(), nullable=False, server_default=""))
    op.add_column("checks", sa.Column("lane", sa.Integer(), nullable=False, server_default="2"))
    op.add_column("checks", sa.Column("cards_skipped", sa.Integer(), nullable=False, server_default="0"))
    op.execute("UPDATE checks SET owner = (SELECT owner FROM agents WHERE agents.id = checks.agent_id)")
    op.execute("UPDATE checks SET lane = 0 WHERE due_at <= 1")
    op.drop_index("checks_due_at_idx", "checks")
    op.create_index("checks_lane_idx", "checks", ["lane", "owner", "due_at"])
    op.create_table(
        "crawl_gaps",
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("started_at", name="crawl_gaps_pkey"),
    )
