"""The crawler's queue: claims on due checks, and when each agent was last checked."""

import secrets
from collections.abc import Collection, Mapping

from msgspec import Struct
from sqlalchemy import select

from registry.domain.records import REGISTERED, AgentRecord, CheckState
from registry.protocol.schemas import Endpoint
from registry.store.database import Database
from registry.store.rows import agent_from_row, from_row
from registry.store.tables import agents, cards, checks, head

# Short, so that a killed crawler's work is soon taken up. A running one extends its claims.
CLAIM_SECONDS = 6.0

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

    def needs_full_check(self, now: float, period: float) -> bool:
        """Whether to bypass what is cached from the last check: on request, and once in each period."""
        start = self.agent.registered_at.microsecond % period  # jitter, so that a fleet's periods end apart
        return self.was_requested or (now - start) // period != ((self.check.checked_at or 0) - start) // period


async def claim_due(
    database: Database, now: float, *, requested: bool, limit: int, busy_hosts: Collection[str]
) -> list[Claim]:
    """Claim the most urgent of the requested checks, or else the most overdue of the others."""
    due_at = checks.c.due_at
    due = select(checks.c.agent_id).where(
        due_at <= REGISTERED if requested else (due_at > REGISTERED) & (due_at <= now)
    )
    if busy_hosts:
        # A suspected agent does not wait for its host's turn.
        due = due.where(~database.among(checks.c.host, busy_hosts) | (due_at < REGISTERED))
    # Materialised, since Postgres may run a plain subquery again and so claim more than the limit.
    chosen = due.order_by(due_at).limit(limit).with_for_update(skip_locked=True)
    batch = chosen.cte("batch").prefix_with("MATERIALIZED")
    claiming = (
        checks.update()
        .where(checks.c.agent_id.in_(select(batch)))
        .values(claim=secrets.token_hex(8), due_at=now + CLAIM_SECONDS)
        .returning(*checks.c)
    )
    async with database.statement() as connection:
        claimed = {row.agent_id: from_row(CheckState, row._mapping) for row in await connection.execute(claiming)}
    if not claimed:
        return []
    async with database.read() as connection:
        rows = await connection.execute(_AGENTS_WITH_INTERFACES.where(database.among(agents.c.id, claimed)))
    return [
        Claim(agent_from_row(row._asdict()), claimed[row.id], row.interfaces or (), row.sent_interfaces or ())
        for row in rows
    ]


async def pulse(database: Database, *, now: float, claims: Collection[Claim], unreliable: bool) -> None:
    """Say that a crawler runs, and whether the stored verdicts may be outdated. Extend its claims."""
    async with database.write() as (connection, _):
        await connection.execute(head.update(), {"crawled_at": now} | ({"unreliable_at": now} if unreliable else {}))
        if claims:
            ours = checks.update().where(
                database.among(checks.c.agent_id, {claim.agent.id for claim in claims}),
                database.among(checks.c.claim, {claim.check.claim or "" for claim in claims}),
            )
            await connection.execute(ours.values(due_at=now + CLAIM_SECONDS))


async def read_checks(database: Database, agent_ids: Collection[str]) -> Mapping[str, CheckState]:
    async with database.read(timeout=1) as connection:
        rows = await connection.execute(select(checks).where(database.among(checks.c.agent_id, agent_ids)))
    return {row.agent_id: from_row(CheckState, row._mapping) for row in rows}


async def oldest_due(database: Database) -> float | None:
    """When the most overdue background check fell due."""
    query = select(checks.c.due_at).where(checks.c.due_at > REGISTERED).order_by(checks.c.due_at).limit(1)
    async with database.read(timeout=1) as connection:
        due_at: float | None = await connection.scalar(query)
    return due_at
