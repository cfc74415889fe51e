"""Queries for following a catalog. A crawler has no directory in memory, so it asks the database."""

from collections.abc import Collection

from sqlalchemy import func, select

from registry.domain.records import AgentRecord, KeptDrain
from registry.store.database import Database
from registry.store.rows import agent_from_row, from_row
from registry.store.tables import agents, drains


async def listed_by(database: Database, source_id: str) -> list[AgentRecord]:
    async with database.read() as connection:
        rows = await connection.execute(select(agents).where(agents.c.source_id == source_id))
    return [agent_from_row(row._asdict()) for row in rows]


async def taken_url_keys(database: Database, url_keys: Collection[str]) -> set[str]:
    async with database.read() as connection:
        return set(await connection.scalars(select(agents.c.url_key).where(database.among(agents.c.url_key, url_keys))))


async def kept_drains(database: Database, owner: str) -> dict[str, KeptDrain]:
    async with database.read() as connection:
        rows = await connection.execute(select(drains).where(drains.c.owner == owner))
    return {row.id: from_row(KeptDrain, row._mapping) for row in rows}


async def count_agents_of(database: Database, owner: str) -> int:
    async with database.read() as connection:
        return await connection.scalar(select(func.count()).where(agents.c.owner == owner)) or 0
