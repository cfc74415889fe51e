"""The crawler's queues: claims on due checks, when each agent was last checked, and when no crawler ran."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import Executable, Integer, Select, bindparam, case, func, literal_column, select

from registry.domain.lifecycle import LIVE_REQUESTS_BEFORE
from registry.domain.records import AgentRecord, CheckState, CrawlGap, Lane
from registry.protocol.schemas import Endpoint, Problem
from registry.store.database import Database
from registry.store.rows import agent_from_row, from_row
from registry.store.tables import agents, cards, checks, crawl_gaps, head

# Short, so that a killed crawler's work is soon taken up. A running one extends its claims.
CLAIM_SECONDS = 6.0
# With no pulse for this long, no crawler is running.
CRAWLER_TIMEOUT = 10.0
OWNERS_PER_READ = 64
_GAPS_KEPT = 200

_good, _sent = cards.alias("good"), cards.alias("sent")
_AGENTS_WITH_INTERFACES = (
    select(agents, _good.c.interfaces, _sent.c.interfaces.label("sent_interfaces"))
    .outerjoin(_good, _good.c.digest == agents.c.card_digest)
    .outerjoin(_sent, _sent.c.digest == agents.c.sent_card_digest)
)


class Claim(Struct, frozen=True):
    agent: AgentRecord
    check: CheckState
    interfaces: tuple[Endpoint, ...] = ()  # of the last good card
    sent_interfaces: tuple[Endpoint, ...] = ()  # of the card sent with the registration

    @property
    def was_requested(self) -> bool:
        return self.check.requested > self.check.completed

    @property
    def was_live(self) -> bool:
        return self.agent.verdict.outcome == "live"

    def needs_full_check(self, now: float, period: float) -> bool:
        """Whether to ignore what is cached from the last check. That is done on request, and once in each period."""
        start = self.agent.registered_at.microsecond % period  # jitter, so that agents' periods end at different times
        return self.was_requested or (now - start) // period != ((self.check.checked_at or 0) - start) // period


class EndpointUser(NamedTuple):
    id: str
    owner: str
    card_url: str | None
    card_digest: str
    endpoints: tuple[Endpoint, ...]
    problems: tuple[Problem, ...]


async def read_endpoint_users(database: Database) -> AsyncIterator[EndpointUser]:
    """Yield every agent that has a card and has not stopped."""
    query = select(*agents.c[EndpointUser._fields]).where(
        agents.c.card_digest.is_not(None), agents.c.lease_end.is_(None)
    )
    async with database.snapshot() as connection:
        async for rows in (await connection.stream(query)).partitions(500):
            for row in rows:
                yield EndpointUser(*row)


async def read_due(
    database: Database, lane: Lane, now: float, *, after: str, limit: int, full: Collection[tuple[str, str]] = ()
) -> dict[str, list[str]]:
    """Return the ids of due agents by owner: up to `limit` each, most overdue first, for the owners past `after`.

    `full` has pairs of a host and an owner whose agents are skipped, except for requested checks of live agents.
    """
    values = {"lane": lane.value, "now": now, "after": after, "limit": limit, "full": list(map(" ".join, full))}
    async with database.read() as connection:
        rows = await connection.execute(_due_by_owner(database), values)
    return {owner: ids.split() if ids else [] for owner, ids in rows}


@lru_cache(maxsize=1)
def _due_by_owner(database: Database) -> Executable:
    """Build a loose index scan, which steps from one owner to the next, so its cost does not grow with their queues."""
    is_due = (checks.c.lane == bindparam("lane")) & (checks.c.due_at <= bindparam("now"))
    first_owner = select(checks.c.owner).where(is_due).order_by(checks.c.owner).limit(1)
    one = literal_column("1", Integer)
    start = first_owner.where(checks.c.owner > bindparam("after")).scalar_subquery()
    owners = select(start.label("owner"), one.label("number")).cte("owners", recursive=True)
    following = first_owner.where(checks.c.owner > owners.c.owner).correlate(owners).scalar_subquery()
    owners = owners.union_all(
        select(following, owners.c.number + one).where(owners.c.owner.is_not(None), owners.c.number < OWNERS_PER_READ)
    )
    pairs = bindparam("full", type_=database.dialect.text_list)
    is_full = database.dialect.among(checks.c.host + " " + checks.c.owner, pairs)
    queue = (
        select(checks.c.agent_id)
        .where(is_due, checks.c.owner == owners.c.owner, ~is_full | (checks.c.due_at < LIVE_REQUESTS_BEFORE))
        .order_by(checks.c.due_at)
        .limit(bindparam("limit", type_=Integer))
        .correlate(owners)
        .subquery()
    )
    ids = select(func.aggregate_strings(queue.c.agent_id, " ")).scalar_subquery()
    return select(owners.c.owner, ids).where(owners.c.owner.is_not(None)).order_by(owners.c.number)


async def claim_checks(database: Database, agent_ids: list[str], now: float, due_by: float) -> list[Claim]:
    """Claim the checks that no other crawler has taken meanwhile, and return them in the given order."""
    claiming = (
        checks.update()
        .where(checks.c.agent_id.in_(_unlocked(database, agent_ids).where(checks.c.due_at <= due_by)))
        .values(claim=secrets.token_hex(8), due_at=now + CLAIM_SECONDS)
        .returning(*checks.c)
    )
    async with database.statement() as connection:
        claimed = {row.agent_id: from_row(CheckState, row._mapping) for row in await connection.execute(claiming)}
    if not claimed:
        return []
    async with database.read() as connection:
        rows = await connection.execute(_AGENTS_WITH_INTERFACES.where(database.among(agents.c.id, claimed)))
    claims = {
        row.id: Claim(agent_from_row(row._asdict()), claimed[row.id], row.interfaces or (), row.sent_interfaces or ())
        for row in rows
    }
    return [claims[agent_id] for agent_id in agent_ids if agent_id in claims]


async def mark_wanted(database: Database, agent_ids: Collection[str], until: float) -> None:
    """Give these agents' checks priority, as their skills are in use. Their due times do not change."""
    lane = case((checks.c.lane == Lane.ROUTINE.value, Lane.PRIORITY.value), else_=checks.c.lane)
    marking = checks.update().values(wanted_until=until, lane=lane).returning(checks.c.agent_id)
    remaining = set(agent_ids)
    for pause in (0, 0.05, 0.2):  # a write may hold a row's lock for a moment
        if not remaining:
            return
        await asyncio.sleep(pause)
        async with database.statement() as connection:
            marked = await connection.scalars(marking.where(checks.c.agent_id.in_(_unlocked(database, remaining))))
            remaining -= set(marked)


def _unlocked(database: Database, agent_ids: Collection[str]) -> Select[str]:
    chosen = select(checks.c.agent_id).where(database.among(checks.c.agent_id, agent_ids))
    return chosen.with_for_update(skip_locked=True)


async def pulse(database: Database, *, now: float, claims: Collection[Claim], unreliable: bool) -> None:
    """Record that a crawler is running, and whether the stored verdicts may be outdated. Extend its claims."""
    async with database.write() as (connection, _):
        if gap := _gap_since(await connection.scalar(select(head.c.crawled_at)), now):
            await connection.execute(database.dialect.insert_new(crawl_gaps), gap._asdict())
            newest = select(crawl_gaps.c.started_at).order_by(crawl_gaps.c.started_at.desc()).limit(_GAPS_KEPT)
            await connection.execute(crawl_gaps.delete().where(crawl_gaps.c.started_at.not_in(newest)))
        await connection.execute(head.update(), {"crawled_at": now} | ({"unreliable_at": now} if unreliable else {}))
        if claims:
            ours = checks.update().where(
                database.among(checks.c.agent_id, {claim.agent.id for claim in claims}),
                database.among(checks.c.claim, {claim.check.claim or "" for claim in claims}),
            )
            await connection.execute(ours.values(due_at=now + CLAIM_SECONDS))


async def read_gaps(database: Database, now: float) -> list[CrawlGap]:
    """Return the latest periods when no crawler ran, oldest first. If none is running, the last one ends `now`."""
    async with database.read(timeout=1) as connection:
        current = _gap_since(await connection.scalar(select(head.c.crawled_at)), now)
        rows = await connection.execute(select(crawl_gaps).order_by(crawl_gaps.c.started_at))
    gaps = {row.started_at: CrawlGap(*row) for row in rows}
    return list((gaps | {current.started_at: current} if current else gaps).values())


def _gap_since(crawled_at: float | None, now: float) -> CrawlGap | None:
    return CrawlGap(crawled_at, now) if crawled_at and now - crawled_at > CRAWLER_TIMEOUT else None


async def read_checks(database: Database, agent_ids: Collection[str]) -> Mapping[str, CheckState]:
    async with database.read(timeout=1) as connection:
        rows = await connection.execute(select(checks).where(database.among(checks.c.agent_id, agent_ids)))
    return {row.agent_id: from_row(CheckState, row._mapping) for row in rows}


async def oldest_due(database: Database) -> float | None:
    """Return the time at which the most overdue background check fell due."""
    query = select(func.min(checks.c.due_at)).where(checks.c.lane > Lane.REQUESTED.value)
    async with database.read(timeout=1) as connection:
        due_at: float | None = await connection.scalar(query)
    return due_at


async def has_unfinished_checks(database: Database, moment: float) -> bool:
    """Whether any crawler has claimed a live agent that was last checked before that moment."""
    claimed = select(checks.c.agent_id).where(checks.c.claim.is_not(None), checks.c.checked_at < moment)
    query = claimed.join(agents, agents.c.id == checks.c.agent_id).where(agents.c.status == "live").limit(1)
    async with database.read(timeout=1) as connection:
        return await connection.scalar(query) is not None
