"""When each token was last used. That is kept out of its record, so that requests do not write to the change log."""

from collections.abc import Collection, Mapping

from sqlalchemy import bindparam, func, select

from registry.store.database import Database
from registry.store.tables import tokens

_ADVANCE = (
    tokens.update()
    .where(tokens.c.id == bindparam("token_id"), func.coalesce(tokens.c.last_used_at, 0.0) < bindparam("at"))
    .values(last_used_at=bindparam("at"))
)


async def save_uses(database: Database, used_at: Mapping[str, float]) -> None:
    async with database.write() as (connection, _):
        await connection.execute(_ADVANCE, [{"token_id": token_id, "at": at} for token_id, at in used_at.items()])


async def read_uses(database: Database, token_ids: Collection[str]) -> dict[str, float | None]:
    query = select(tokens.c.id, tokens.c.last_used_at).where(database.among(tokens.c.id, token_ids))
    async with database.read(timeout=1) as connection:
        return {row.id: row.last_used_at for row in await connection.execute(query)}
