"""Add the schedule of samples, the latest calls of each agent and skill, and when a probe was last answered."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("checks", sa.Column("answered_at", sa.Double()))
    op.create_table(
        "sample_states",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("agent_id", sa.Text(), sa.ForeignKey("agents.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False, index=True),
        sa.Column("is_required", sa.Boolean(), nullable=False),
        sa.Column("claim", sa.Text()),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("fault", sa.Text(), nullable=False),
        sa.Column("passed_at", sa.Double(), nullable=False),
        sa.Column("prompted_at", sa.Double(), nullable=False),
        sa.Column("card_version", sa.Text()),
        sa.Column("result", sa.Text()),
    )
    op.create_table(
        "recent_calls",
        sa.Column("agent_id", sa.Text(), primary_key=True),
        sa.Column("namespace", sa.Text(), primary_key=True),
        sa.Column("skill_key", sa.Text(), primary_key=True),
        sa.Column("recent", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("succeeded_at", sa.Double(), nullable=False),
    )
