"""Add the column for those fields of an agent that have none of their own."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("agents", sa.Column("annex", sa.Text()))
