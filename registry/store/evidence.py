"""How agents' latest calls ended. It is stored so that reports which reach different processes add up."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import ColumnCollection, ColumnElement, Table, case, func, select

from registry.domain.degradation import Evidence, RecentCalls
from registry.protocol.balancer import FAILURES_IN_A_ROW
from registry.protocol.usage import MOST_RECENT
from registry.store.database import Database
from registry.store.rows import from_row
from registry.store.tables import agents, evidence, recent_calls

# A skill is failing once this many of its calls in a row have failed, and none has succeeded for this long.
_FAILING_CALLS, _FAILING_SECONDS = 5, 10.0
_EVIDENCE_SECONDS = 3600.0
_SKILL_SECONDS = 30 * 86_400.0
_BATCH = 1000


async def add_calls(database: Database, new: Sequence[Evidence] | Sequence[RecentCalls]) -> None:
    """Put new outcomes in front of the stored ones."""
    for start in range(0, len(new), _BATCH):
        table = evidence if isinstance(new[0], Evidence) else recent_calls
        insert = database.dialect.upsert(table)
        upsert = insert.on_conflict_do_update(index_elements=table.primary_key, set_=_merged(table, insert.excluded))
        async with database.write() as (connection, _):
            await connection.execute(upsert, [asdict(row) for row in new[start : start + _BATCH]])


def _merged(table: Table, added: ColumnCollection[str, Any]) -> dict[str, ColumnElement[Any]]:
    old = table.c
    # A report that arrives late goes behind the newer outcomes.
    joined = case((added.at >= old.at, added.recent + old.recent), else_=old.recent + added.recent)
    times = [name for name in ("at", "succeeded_at") if name in old]
    latest = {name: case((added[name] > old[name], added[name]), else_=old[name]) for name in times}
    return {"recent": func.substr(joined, 1, MOST_RECENT), **latest}


async def read_evidence(database: Database, skill_keys: Collection[str]) -> list[Evidence]:
    """Return all the evidence for those of these skills in which some replica has had a few failures."""
    failing = evidence.alias("failing").c
    with_failures = select(failing.skill_key).where(
        database.among(failing.skill_key, skill_keys), failing.recent.like("%F" * FAILURES_IN_A_ROW + "%")
    )
    async with database.read() as connection:
        rows = await connection.execute(select(evidence).where(evidence.c.skill_key.in_(with_failures)))
    return [from_row(Evidence, row._mapping) for row in rows]


async def read_recent_calls(database: Database, agent_ids: Collection[str]) -> list[RecentCalls]:
    async with database.read() as connection:
        rows = await connection.execute(select(recent_calls).where(database.among(recent_calls.c.agent_id, agent_ids)))
    return [from_row(RecentCalls, row._mapping) for row in rows]


async def read_failing_skills(
    database: Database, now: float, among: Collection[tuple[str, str]] | None = None
) -> set[tuple[str, str]]:
    """Return the namespace and key of each skill whose calls all fail. A skill stays so until a call succeeds."""
    calls = recent_calls.c
    query = select(calls.namespace, calls.skill_key).where(
        calls.agent_id == "", calls.recent.startswith("F" * _FAILING_CALLS), calls.succeeded_at < now - _FAILING_SECONDS
    )
    if among is not None:
        namespaces, keys = {namespace for namespace, _ in among}, {key for _, key in among}
        query = query.where(database.among(calls.namespace, namespaces), database.among(calls.skill_key, keys))
    async with database.read() as connection:
        return {(row.namespace, row.skill_key) for row in await connection.execute(query)}


async def drop_evidence(database: Database, agent_ids: Collection[str]) -> None:
    async with database.write() as (connection, _):
        await connection.execute(evidence.delete().where(database.among(evidence.c.agent_id, agent_ids)))


async def drop_outdated(database: Database, now: float) -> None:
    calls = recent_calls.c
    is_gone = case(
        (calls.agent_id == "", calls.at < now - _SKILL_SECONDS),
        else_=~select(agents.c.id).where(agents.c.id == calls.agent_id).exists(),
    )
    async with database.write() as (connection, _):
        await connection.execute(evidence.delete().where(evidence.c.at < now - _EVIDENCE_SECONDS))
        await connection.execute(recent_calls.delete().where(is_gone))
