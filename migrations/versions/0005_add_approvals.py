"""Add the decisions on skills, and the namespaces that require them."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "approvals",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("id", "namespace", "owner", "skill", "state")),
        sa.Column("decided_by", sa.Text(), nullable=False),
        sa.Column("decided_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="approvals_pkey"),
    )
    op.create_table(
        "approval_requirements",
        sa.Column("id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="approval_requirements_pkey"),
    )
