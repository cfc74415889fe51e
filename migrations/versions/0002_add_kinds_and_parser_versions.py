"""Put `kind` on the record, name columns for what they hold, and note which parser read each card.

A node of 0.1.0 cannot work beside a later one. With `head`, `agents` and `checks` renamed under it, one that was left
running marks its answers stale, and can neither write nor claim a check.
"""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_RENAMED = [
    ("head", "doubted_at", "unreliable_at"),
    ("agents", "address", "url_key"),
    ("checks", "asked", "requested"),
    ("checks", "answered", "completed"),
]


def upgrade() -> None:
    for table, old, new in _RENAMED:
        op.alter_column(table, old, new_column_name=new)
    op.add_column("cards", sa.Column("parser_version", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("agents", sa.Column("kind", sa.Text(), nullable=False, server_default="agent"))
    op.execute("UPDATE agents SET kind = 'catalog' WHERE is_catalog")
    op.drop_column("agents", "is_catalog")
    _rewrite_the_log()


def _rewrite_the_log() -> None:
    changes = sa.table("changes", *map(sa.column, ("revision", "kind", "before", "after")))
    connection, last = op.get_bind(), -1
    page = sa.select(changes).where(changes.c.kind == "agent").order_by(changes.c.revision).limit(1000)
    while rows := connection.execute(page.where(changes.c.revision > last)).all():
        rewritten = [{"key": row.revision, "before": _agent(row.before), "after": _agent(row.after)} for row in rows]
        connection.execute(changes.update().where(changes.c.revision == sa.bindparam("key")), rewritten)
        last = rows[-1].revision


def _agent(text: str | None) -> str | None:
    if text is None:
        return None
    agent = json.loads(text)
    agent["url_key"] = agent.pop("address")
    if agent.get("verdict", {}).pop("is_catalog", False):
        agent["kind"] = "catalog"
    return json.dumps(agent)
