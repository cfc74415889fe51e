"""What witnesses saw of agents' calls. It is stored so that reports which reach different processes add up."""

from collections.abc import Collection, Sequence

from msgspec.structs import asdict
from sqlalchemy import case, func, select

from registry.domain.degradation import FAILING, Evidence
from registry.protocol.usage import MOST_RECENT
from registry.store.database import Database
from registry.store.rows import from_row
from registry.store.tables import evidence


async def add_evidence(database: Database, new: Sequence[Evidence]) -> None:
    insert = database.dialect.upsert(evidence)
    old, added = evidence.c, insert.excluded
    # A report that was held up must not pass for the latest.
    joined = case((added.at >= old.at, added.recent + old.recent), else_=old.recent + added.recent)
    merged = {"recent": func.substr(joined, 1, MOST_RECENT), "at": case((added.at > old.at, added.at), else_=old.at)}
    async with database.write() as (connection, _):
        upsert = insert.on_conflict_do_update(index_elements=evidence.primary_key, set_=merged)
        await connection.execute(upsert, [asdict(it) for it in new])


async def read_contested(database: Database, skill_keys: Collection[str], since: float) -> list[Evidence]:
    """All evidence for those of these skills that have had a failing replica since then."""
    failing = evidence.alias("failing").c
    contested = select(failing.skill_key).where(
        database.among(failing.skill_key, skill_keys), failing.recent.startswith(FAILING), failing.at > since
    )
    async with database.read() as connection:
        rows = await connection.execute(select(evidence).where(evidence.c.skill_key.in_(contested)))
    return [from_row(Evidence, row._mapping) for row in rows]


async def drop_evidence(database: Database, *, before: float = 0.0, agent_ids: Collection[str] = ()) -> None:
    outdated = (evidence.c.at < before) | database.among(evidence.c.agent_id, agent_ids)
    async with database.write() as (connection, _):
        await connection.execute(evidence.delete().where(outdated))
