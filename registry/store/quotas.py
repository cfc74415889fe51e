"""The calls that count towards each quota."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from sqlalchemy import select

from registry.domain.quota import Window
from registry.store.database import Database
from registry.store.tables import quotas

_LOCK, _TIMEOUT = "quotas", 3.0


@asynccontextmanager
async def locked_windows(database: Database, ids: Collection[str]) -> AsyncIterator[dict[str, Window]]:
    """Yield the existing windows by id, under a lock. Afterwards, store those that were added or replaced."""
    async with database.exclusive(_LOCK, _TIMEOUT) as connection:
        rows = await connection.execute(select(quotas.c.id, quotas.c.calls).where(database.among(quotas.c.id, ids)))
        before: dict[str, Window] = dict(rows.all())
        yield (windows := dict(before))
        changed = [
            {"id": id, "calls": window, "expires_at": max(window)}
            for id, window in windows.items()
            if window != before.get(id)
        ]
        if changed:
            await connection.execute(database.replace(quotas), changed)


async def delete_windows(database: Database, expired_by: float) -> None:
    async with database.exclusive(_LOCK, _TIMEOUT) as connection:
        await connection.execute(quotas.delete().where(quotas.c.expires_at <= expired_by))
