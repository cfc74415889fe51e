"""Add usage, the evidence by which an agent is degraded, and the demand that checks follow."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def _required(kind: sa.types.TypeEngine, *names: str) -> list[sa.Column]:  # type: ignore[type-arg]
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    op.add_column("checks", sa.Column("wanted_until", sa.Double(), nullable=False, server_default="0"))
    filters = ("caller", "namespace", "skill_key", "agent_id", "agent_owner")
    op.create_table(
        "usage_series",
        *_required(sa.Text(), "id", *filters, "skill"),
        *_required(sa.Double(), "used_at"),
        sa.PrimaryKeyConstraint("id", name="usage_series_pkey"),
    )
    for name in filters:
        op.create_index(f"usage_series_{name}_idx", "usage_series", [name, "id"])
    op.create_index("usage_series_used_at_idx", "usage_series", ["used_at"])
    op.create_table(
        "usage_counts",
        *_required(sa.Text(), "series_id"),
        *_required(sa.BigInteger(), "start"),
        *_required(sa.Integer(), "span"),
        *_required(sa.BigInteger(), "resolves", "calls", "failures"),
        *_required(sa.Double(), "seconds", "max_seconds"),
        sa.PrimaryKeyConstraint("series_id", "start", "span", name="usage_counts_pkey"),
    )
    op.create_index("usage_counts_span_idx", "usage_counts", ["span", "start"])
    op.create_table(
        "evidence",
        *_required(sa.Text(), "skill_key", "agent_id", "witness", "role", "recent"),
        *_required(sa.Double(), "at"),
        sa.PrimaryKeyConstraint("skill_key", "agent_id", "witness", "role", name="evidence_pkey"),
    )
