"""Add the tasks that hold slots, the agents' queues, the nodes' leases, and quotas."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    required = ("id", "owner", "namespace", "skill", "agent_id", "task_id")
    op.create_table(
        "tasks",
        *(sa.Column(name, sa.Text(), nullable=False) for name in required),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("slot", sa.Text()),
        sa.Column("node", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="tasks_pkey"),
    )
    op.create_index("tasks_agent_id_idx", "tasks", ["agent_id", "slot"])
    op.create_table(
        "queues",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("agent_id", "tickets")),
        sa.PrimaryKeyConstraint("agent_id", name="queues_pkey"),
    )
    op.create_table(
        "nodes",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("held_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="nodes_pkey"),
    )
    op.create_table(
        "quotas",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("id", "calls")),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="quotas_pkey"),
    )
