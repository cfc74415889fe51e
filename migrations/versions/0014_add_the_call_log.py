"""Add the call log, and count usage by outcome, attempt and version."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("usage_series", sa.Column("version", sa.Text(), nullable=False, server_default=""))
    for name in ("not_delivered", "rejected", "abandoned", "attempts", "failed_attempts"):
        op.add_column("usage_counts", sa.Column(name, sa.BigInteger(), nullable=False, server_default="0"))

    bytewise = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "call_log",
        sa.Column("id", bytewise, nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("caller", bytewise, nullable=False),
        sa.Column("namespace", bytewise, nullable=False),
        sa.Column("skill_key", bytewise, nullable=False),
        sa.Column("outcome", bytewise, nullable=False),
        sa.Column("succeeded", sa.Boolean(), nullable=False),
        sa.Column("source", bytewise, nullable=False),
        sa.Column("request_id", bytewise, nullable=False),
        sa.Column("trace_id", bytewise),
        sa.Column("running_until", sa.Double()),
        sa.Column("agent_id", bytewise),
        sa.Column("agent_owner", bytewise),
        sa.Column("version", bytewise),
        sa.Column("is_decisive", sa.Boolean(), nullable=False),
        sa.Column("failed_agent_id", bytewise),
        sa.Column("awaited_task_id", bytewise),
        sa.Column("call", sa.Text()),
        sa.PrimaryKeyConstraint("id", "attempt", name="call_log_pkey"),
    )
    op.create_index("call_log_caller_idx", "call_log", ["caller", "succeeded", "id"])
    for name in ("namespace", "skill_key", "request_id", "agent_id", "agent_owner"):
        op.create_index(f"call_log_{name}_idx", "call_log", [name, "id"])
    for columns, condition in (
        (["outcome", "id"], "outcome != 'succeeded'"),
        (["source", "id"], "source != 'gateway'"),
        (["trace_id", "id"], "trace_id IS NOT NULL"),
        (["failed_agent_id", "id"], "failed_agent_id IS NOT NULL"),
        (["awaited_task_id"], "awaited_task_id IS NOT NULL"),
    ):
        where = sa.text(condition)
        op.create_index(f"call_log_{columns[0]}_idx", "call_log", columns, postgresql_where=where, sqlite_where=where)
