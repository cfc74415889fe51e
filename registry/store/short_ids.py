"""Which owner was last given each short task or context id. An agent may give out such an id again."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import exists, select

from registry.store.database import Database
from registry.store.tables import history, short_ids

_KEPT_SECONDS = 7 * 86_400


class ShortId(NamedTuple):
    id: str  # a digest of the agent, the kind of id and the id
    owner: str
    context_id: str  # for a task, its context id if that is unique, to tell it from a later task with the same id


async def give_ids(database: Database, given: Sequence[ShortId]) -> None:
    now = datetime.fromtimestamp(database.clock(), UTC)
    async with database.statement() as connection:
        await connection.execute(database.replace(short_ids), [row._asdict() | {"given_at": now} for row in given])


async def read_id(database: Database, agent_id: str, id: str) -> tuple[ShortId, bool] | None:
    """Return the id as it was last given and whether its agent has been down since, or None if it is unknown."""
    was_down = exists().where(
        history.c.agent_id == agent_id, history.c.status == "down", history.c.at > short_ids.c.given_at
    )
    async with database.read() as connection:
        row = (
            await connection.execute(select(short_ids, was_down.label("was_down")).where(short_ids.c.id == id))
        ).first()
    return (ShortId(row.id, row.owner, row.context_id), row.was_down) if row else None


async def prune_short_ids(database: Database) -> None:
    cutoff = datetime.fromtimestamp(database.clock() - _KEPT_SECONDS, UTC)
    async with database.statement() as connection:
        await connection.execute(short_ids.delete().where(short_ids.c.given_at < cutoff))
