"""Turning approval on, together with the approvals of what is already there."""

from collections.abc import Collection
from datetime import datetime

from msgspec.structs import asdict
from sqlalchemy import select

from registry.domain.records import ApprovalRecord, ApprovalRequirement
from registry.store import changelog
from registry.store.database import Database
from registry.store.tables import approval_requirements, approvals
from registry.store.writer import Commit


async def require_approval(
    database: Database, namespace: str, granted: Collection[ApprovalRecord], actor: str, now: datetime
) -> None:
    """One transaction, which does nothing if another process came first. A decision that is stored stays."""
    async with database.write(timeout=None) as (connection, position):
        if await connection.scalar(select(approval_requirements).where(approval_requirements.c.id == namespace)):
            return
        decided, commit = set(await connection.scalars(select(approvals.c.id))), Commit(position, now)
        if new := [record for record in granted if record.id not in decided]:
            await connection.execute(approvals.insert(), [asdict(record) for record in new])
        await connection.execute(approval_requirements.insert(), {"id": namespace})
        for record in new:
            commit.add(actor, "approve", None, record)
        commit.add(actor, "require approval", None, ApprovalRequirement(namespace))  # last, so that nothing live waits
        await changelog.append(connection, commit.changes)
        await connection.execute(database.dialect.move_head, commit.end._asdict())
