"""Lease deadlines. Renewing a current lease takes no revision, so an idle fleet writes no change log."""

from collections.abc import Collection

from sqlalchemy import literal, select

from registry.domain.records import LeaseRecord
from registry.store.database import Database
from registry.store.rows import from_row
from registry.store.tables import leases


async def renew_current(database: Database, lease_ids: Collection[str], now: float) -> dict[str, LeaseRecord]:
    """Renew and return those of the leases that are current and that no write has locked."""
    current = select(leases.c.id).where(database.among(leases.c.id, lease_ids), ~leases.c.lapsed)
    renewing = (
        leases.update()
        .where(leases.c.id.in_(current.with_for_update(skip_locked=True)))
        .values(expires_at=literal(now) + leases.c.seconds)
        .returning(*leases.c)
    )
    async with database.statement() as connection:
        return {row.id: from_row(LeaseRecord, row._mapping) for row in await connection.execute(renewing)}


async def agents_with_expired_leases(database: Database, now: float, accepting_since: float) -> list[str]:
    had_a_full_term = leases.c.seconds <= int(now - accepting_since)
    expired = select(leases.c.agent_id).where(leases.c.expires_at <= now, had_a_full_term, ~leases.c.lapsed)
    async with database.read() as connection:
        return list(await connection.scalars(expired.distinct()))
