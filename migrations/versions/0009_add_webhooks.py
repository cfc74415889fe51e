"""Add webhooks, their outbox, and the alerts that their events come from."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    required = ("id", "owner", "namespaces", "events", "format", "console_url", "token_id", "role")
    op.create_table(
        "webhooks",
        *(sa.Column(name, sa.Text(), nullable=False) for name in required),
        sa.Column("name", sa.Text()),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True)),
        sa.Column("disabled", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="webhooks_pkey"),
    )
    op.create_table(
        "receivers",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("id", "url", "secret", "deliveries")),
        sa.Column("dropped", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="receivers_pkey"),
        sa.ForeignKeyConstraint(["id"], ["webhooks.id"], name="receivers_id_fkey", ondelete="CASCADE"),
    )
    op.create_table(
        "outbox",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("id", "webhook_id", "type", "event")),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("queued_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="outbox_pkey"),
        sa.ForeignKeyConstraint(["webhook_id"], ["webhooks.id"], name="outbox_webhook_id_fkey", ondelete="CASCADE"),
    )
    op.create_index("outbox_webhook_id_idx", "outbox", ["webhook_id", "sequence"])
    op.create_table(
        "alerts",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("alert", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="alerts_pkey"),
    )
    notifier = op.create_table(
        "notifier",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("held_until", sa.Double(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("has_baseline", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="notifier_pkey"),
    )
    op.bulk_insert(notifier, [{"id": 1, "holder": "", "held_until": 0, "sequence": 0, "has_baseline": False}])
