"""Turns approval on for a namespace, and approves the skills that are already there."""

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
    """Store the requirement and the approvals in one transaction.

    Existing decisions stay, and nothing happens if another process has already stored the requirement.
    """
    async with database.write(timeout=None) as (connection, position):
        if await connection.scalar(select(approval_requirements).where(approval_requirements.c.id == namespace)):
            return
        decided, commit = set(await connection.scalars(select(approvals.c.id))), Commit(position, now)
        if new := [record for record in granted if record.id not in decided]:
            await connection.execute(approvals.insert(), [asdict(record) for record in new])
        await connection.execute(approval_requirements.insert(), {"id": namespace})
        for record in new:
            commit.add(actor, "approve", None, record)
        # This comes last, so that followers never see a live skill as awaiting approval.
        commit.add(actor, "require approval", None, ApprovalRequirement(namespace))
        await changelog.append(connection, commit.changes)
        await connection.execute(database.dialect.move_head, commit.end._asdict())
