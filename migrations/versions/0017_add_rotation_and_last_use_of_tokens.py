"""Add a token's old secrets, and the time of its last use."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("tokens", sa.Column("secret_number", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("tokens", sa.Column("old_secrets", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("tokens", sa.Column("last_used_at", sa.Double()))
