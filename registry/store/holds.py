"""The holds on private endpoints. They are read and taken under the write lock, so only one owner can come first."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import asdict
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from registry.domain.holding import EndpointHold
from registry.domain.records import AgentRecord
from registry.store.database import Database
from registry.store.rows import agent_from_row, from_row
from registry.store.tables import agents, endpoint_holds

_columns = endpoint_holds.c

# A hold that is wanted, and another owner's hold that covers it.
Overlap = tuple[EndpointHold, EndpointHold]


class Taking(NamedTuple):
    """A request to hold one endpoint, at all of its sites or at none."""

    wanted: Sequence[EndpointHold]
    cleared: Collection[tuple[str, str]] = ()  # pairs of hold ids whose overlap has been found harmless
    vacated: Collection[str] = ()  # the ids of the holds that this one replaces
    names_all_overlaps: bool = False  # also report overlaps at sites that it already holds


async def take_holds(database: Database, takings: list[Taking]) -> list[list[Overlap]]:
    """Return, for each request, the overlaps that must be cleared first. A request with none gets its holds."""
    found: list[list[Overlap]] = []
    async with database.write() as (connection, _):
        by_place = await _read_places(database, connection, [hold for taking in takings for hold in taking.wanted])
        taken: dict[str, EndpointHold] = {}
        ended: set[str] = set()
        for taking in takings:
            nearby = {
                wanted: [hold for root in wanted.enclosing_roots for hold in by_place[wanted.site, root]]
                for wanted in taking.wanted
            }
            own = {hold.id: hold for wanted, holds in nearby.items() for hold in holds if _continues(wanted, hold)}
            overlaps = _overlaps(
                nearby, set() if taking.names_all_overlaps else {hold.site for hold in own.values()}, ended
            )
            found.append([(ours, theirs) for ours, theirs in overlaps if (ours.id, theirs.id) not in taking.cleared])
            if not found[-1]:
                ended |= {*taking.vacated, *own}
                ended -= {wanted.id for wanted in taking.wanted}
                for wanted in taking.wanted:
                    taken[wanted.id] = wanted
                    by_place[wanted.site, wanted.root].append(wanted)
        if taken:
            await connection.execute(endpoint_holds.delete().where(database.among(_columns.id, {*ended, *taken})))
            await connection.execute(endpoint_holds.insert(), [asdict(hold) for hold in taken.values()])
    return found


async def _read_places(
    database: Database, connection: AsyncConnection, wanted: list[EndpointHold]
) -> defaultdict[tuple[str, str], list[EndpointHold]]:
    query = select(endpoint_holds).where(
        database.among(_columns.site, {hold.site for hold in wanted}),
        database.among(_columns.root, {root for hold in wanted for root in hold.enclosing_roots}),
    )
    if len(holders := {hold.holder for hold in wanted}) == 1:  # avoid reading one owner's many holds behind an ingress
        ids, agent_ids = {hold.id for hold in wanted}, {hold.agent_id for hold in wanted}
        is_continued = database.among(_columns.id, ids) | database.among(_columns.agent_id, agent_ids)
        query = query.where((_columns.holder != holders.pop()) | is_continued)
    by_place = defaultdict(list)
    for row in await connection.execute(query.order_by(_columns.held_at)):
        by_place[row.site, row.root].append(from_row(EndpointHold, row._mapping))
    return by_place


def _continues(wanted: EndpointHold, stored: EndpointHold) -> bool:
    """Whether the wanted hold continues a stored one. A hold follows its agent to a new owner."""
    return stored.route == wanted.route and (stored.holder == wanted.holder or stored.agent_id == wanted.agent_id)


def _overlaps(nearby: dict[EndpointHold, list[EndpointHold]], own_sites: set[str], ended: set[str]) -> list[Overlap]:
    return [
        (wanted, hold)
        for wanted, holds in nearby.items()
        if wanted.site not in own_sites
        for hold in holds
        if hold.holder != wanted.holder and hold.agent_id != wanted.agent_id and hold.id not in ended
        # Owners who were allowed to share a host name go on sharing it at its next address.
        if hold.covers(wanted) and not (hold.route.host == wanted.route.host and wanted.route.site() in own_sites)
    ]


async def read_agents(database: Database, agent_ids: Collection[str]) -> dict[str, AgentRecord]:
    async with database.read() as connection:
        rows = await connection.execute(select(agents).where(database.among(agents.c.id, agent_ids)))
    return {row.id: agent_from_row(row._asdict()) for row in rows}


async def is_held_by_another(database: Database, site: str, holder: str) -> bool:
    query = select(_columns.id).where(_columns.site == site, _columns.holder != holder).limit(1)
    async with database.read(timeout=1) as connection:
        return await connection.scalar(query) is not None


async def end_holds(database: Database, agent: AgentRecord) -> None:
    await _delete(database, _columns.agent_id == agent.id)


async def prune_holds(database: Database, most_per_owner: int) -> int:
    """Delete the oldest holds of each owner that is past the limit, and return how many were deleted."""
    async with database.read(timeout=60) as connection:
        counts = select(_columns.owner, func.count()).group_by(_columns.owner).having(func.count() > most_per_owner)
        past_the_limit = (await connection.execute(counts)).all()
    excess = {owner: min(count - most_per_owner, 20_000) for owner, count in past_the_limit}
    for owner, count in excess.items():
        oldest = select(_columns.id).where(_columns.owner == owner).order_by(_columns.held_at)
        await _delete(database, _columns.id.in_(oldest.limit(count)))
    return sum(excess.values())


async def _delete(database: Database, condition: ColumnElement[bool]) -> None:
    async with database.write() as (connection, _):
        await connection.execute(endpoint_holds.delete().where(condition))
