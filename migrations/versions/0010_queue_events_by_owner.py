"""Let owners take turns in a webhook's outbox."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("outbox", sa.Column("owner", sa.Text(), nullable=False, server_default=""))
