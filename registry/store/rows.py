"""Records to and from rows, by the names of their fields."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Executable, Row, Table, bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from registry.domain.lifecycle import status_of
from registry.domain.records import AgentRecord, AgentState, CheckState, LeaseRecord, SampleState, Verdict
from registry.store import annex
from registry.store.database import Database
from registry.store.tables import agents, checks, leases, sample_states

R = TypeVar("R", bound=Struct)
NamedRow = Mapping[Any, Any]

_OWN_COLUMNS = [name for name in AgentRecord.__struct_fields__ if name in agents.c]


def from_row(record_type: type[R], row: NamedRow) -> R:
    return record_type(*map(row.__getitem__, record_type.__struct_fields__))


def agent_from_row(row: NamedRow) -> AgentRecord:
    agent = AgentRecord(*map(row.__getitem__, _OWN_COLUMNS), verdict=from_row(Verdict, row))  # type: ignore[misc]
    return annex.unpack(agent, row["annex"])


def agent_row(agent: AgentRecord) -> dict[str, Any]:
    row = {name: getattr(agent, name) for name in _OWN_COLUMNS}
    return {**asdict(agent.verdict), **row, "annex": annex.pack(agent), "status": status_of(agent)}


async def load_states(
    database: Database, connection: AsyncConnection, url_keys: Collection[str]
) -> dict[str, AgentState]:
    """Load the agents with these keys, and lock their checks, leases and samples against claims and renewals."""
    rows = (await connection.execute(_agents_with_checks(database), {"keys": list(url_keys)})).all()
    found = [(agent_from_row(row), from_row(CheckState, row)) for row in map(Row._asdict, rows)]

    async def lock(table: Table, record_type: type[R], agent_ids: list[str]) -> defaultdict[str, tuple[R, ...]]:
        by_agent = defaultdict[str, tuple[R, ...]](tuple)
        if agent_ids:
            theirs = select(table).where(database.among(table.c.agent_id, agent_ids))
            for row in await connection.execute(theirs.with_for_update()):
                by_agent[row.agent_id] += (from_row(record_type, row._mapping),)
        return by_agent

    leases_of = await lock(leases, LeaseRecord, [agent.id for agent, _ in found if agent.leases or agent.lease_end])
    samples_of = await lock(sample_states, SampleState, [row.id for row in rows if "samples" in (row.annex or ())])
    return {
        agent.url_key: AgentState(agent, check, leases_of[agent.id], samples_of[agent.id]) for agent, check in found
    }


@lru_cache(maxsize=1)
def _agents_with_checks(database: Database) -> Executable:
    """Build the query once, since every write runs it."""
    with_keys = database.dialect.among(agents.c.url_key, bindparam("keys", type_=database.dialect.text_list))
    return select(agents, checks).join(checks).where(with_keys).with_for_update(of=checks)


async def save_states(
    database: Database, connection: AsyncConnection, before: Collection[AgentState], after: Collection[AgentState]
) -> None:
    """Insert, update and delete the rows that differ between the two sets of states."""
    for key, to_row, old, new in zip(_KEYS, _TO_ROW, _by_table(before), _by_table(after), strict=True):
        table = key.table
        if gone := old.keys() - new.keys():
            await connection.execute(table.delete().where(database.among(key, gone)))
        if added := [to_row(record) for id, record in new.items() if id not in old]:
            await connection.execute(table.insert(), added)
        if changed := [to_row(record) for id, record in new.items() if old.get(id, record) != record]:
            for row in changed:
                row["key"] = row.pop(key.name)
            await connection.execute(table.update().where(key == bindparam("key")), changed)


_KEYS = (agents.c.id, checks.c.agent_id, leases.c.id, sample_states.c.id)
_TO_ROW: tuple[Callable[[Any], dict[str, Any]], ...] = (agent_row, asdict, asdict, asdict)


def _by_table(states: Collection[AgentState]) -> tuple[dict[str, Any], ...]:
    return (
        {state.agent.id: state.agent for state in states},
        {state.agent.id: state.check for state in states},
        {lease.id: lease for state in states for lease in state.leases},
        {sample.id: sample for state in states for sample in state.samples},
    )
