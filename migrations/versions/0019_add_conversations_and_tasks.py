"""Add conversations, idempotency keys, listed tasks and push targets."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"

_BYTEWISE = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _create("conversations", agent_id=sa.Text(), task_store=sa.Text(), moves=sa.Integer(), has_failed=sa.Boolean())
    _create(
        "idempotency_keys",
        digest=sa.Text(),
        holder=sa.Text(),
        held_until=sa.Double(),
        task_id=sa.Text(),
        was_answered=sa.Boolean(),
        context_moved=sa.Text(),
    )
    _create(
        "listed_tasks",
        scope=_BYTEWISE,
        agent_id=sa.Text(),
        task_id=sa.Text(),
        context_id=sa.Text(),
        context_key=_BYTEWISE,
        state=sa.Text(),
        status_at=sa.Double(),
    )
    _create(
        "push_targets",
        task_key=_BYTEWISE,
        token_id=sa.Text(),
        by_admin=sa.Boolean(),
        config=sa.LargeBinary(),
        is_encrypted=sa.Boolean(),
        pushed=sa.Text(),
        not_before=sa.Double(),
    )
    for table in ("conversations", "idempotency_keys", "push_targets"):
        op.create_index(f"{table}_owner_idx", table, ["owner"])
    moved = sa.text("moves > 0")
    op.create_index(
        "conversations_used_at_idx", "conversations", ["used_at"], postgresql_where=moved, sqlite_where=moved
    )
    op.create_index("listed_tasks_owner_idx", "listed_tasks", ["owner", "scope", "status_at", "id"])
    op.create_index("listed_tasks_context_key_idx", "listed_tasks", ["context_key"])
    op.create_index("push_targets_task_key_idx", "push_targets", ["task_key"])


def _create(table: str, **columns: Any) -> None:
    columns = {"id": _BYTEWISE, "owner": _BYTEWISE, "used_at": sa.Double(), **columns}
    op.create_table(
        table,
        *(sa.Column(name, kind, nullable=False) for name, kind in columns.items()),
        sa.PrimaryKeyConstraint("id", name=f"{table}_pkey"),
    )
