"""The schedule of samples: claims on those that are due, and what has become of each."""

import secrets
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, func, select

from registry.cards import Card
from registry.domain.records import AgentRecord, SampleState, TokenRecord
from registry.domain.sampling import has_right
from registry.store.database import Database
from registry.store.rows import agent_from_row, from_row
from registry.store.tables import agents, cards, sample_states, tokens

# A running crawler extends its claims. They outlast a short outage of the database, so that no sample is sent twice.
CLAIM_SECONDS = 12.0

_states = sample_states.c


class SampleClaim(NamedTuple):
    state: SampleState
    agent: AgentRecord
    card: Card
    has_right: bool
    previous_claim: str | None  # one that has expired


async def claim_samples(database: Database, now: float, limit: int, *, skip: Collection[str]) -> list[SampleClaim]:
    """Claim due samples, except those of the owners in `skip`.

    Owners take turns, and samples that keep an agent out of service go first.
    """
    is_due = _states.due_at <= now
    turn = func.row_number().over(partition_by=_states.owner, order_by=(_states.is_required.desc(), _states.due_at))
    due = (
        select(_states.id, _states.claim)
        .where(is_due, ~database.among(_states.owner, skip))
        .order_by(turn)
        .limit(limit)
    )
    async with database.read() as connection:
        previous = {row.id: row.claim for row in await connection.execute(due)}
    if not previous:
        return []
    claiming = sample_states.update().where(_states.id.in_(_unlocked(database.among(_states.id, previous), is_due)))
    claiming = claiming.values(claim=secrets.token_hex(8), due_at=now + CLAIM_SECONDS)
    async with database.statement() as connection:
        rows = await connection.execute(claiming.returning(*_states))
        claimed = [from_row(SampleState, row._mapping) for row in rows]
    with_cards = select(agents, cards.c.card).join(cards, cards.c.digest == agents.c.card_digest)
    async with database.read() as connection:
        rows = await connection.execute(with_cards.where(database.among(agents.c.id, {s.agent_id for s in claimed})))
        found = [(agent_from_row(row._asdict()), row.card) for row in rows]
        declared = database.among(tokens.c.id, {agent.samples_token_id for agent, _ in found})
        owned = database.among(tokens.c.owner, {agent.owner for agent, _ in found}) & (tokens.c.kind == "api")
        rows = await connection.execute(select(tokens).where(declared | owned))
    theirs, today = [from_row(TokenRecord, row._mapping) for row in rows], database.clock.date(now)
    by_id = {agent.id: (agent, card, has_right(agent, theirs, today)) for agent, card in found}
    return [
        SampleClaim(state, *by_id[state.agent_id], previous[state.id]) for state in claimed if state.agent_id in by_id
    ]


async def extend_claims(database: Database, held: Collection[SampleState], now: float) -> set[tuple[str, str]]:
    """Extend the claims, and return the sample id and claim of each that is still held."""
    ours = database.among(_states.id + _states.claim, [f"{state.id}{state.claim}" for state in held])
    extending = sample_states.update().where(database.among(_states.id, [state.id for state in held]), ours)
    # Take the write lock to avoid a deadlock: writers lock these rows in another order.
    async with database.write() as (connection, _):
        rows = await connection.execute(
            extending.values(due_at=now + CLAIM_SECONDS).returning(_states.id, _states.claim)
        )
        return {(row.id, row.claim) for row in rows}


async def read_sample_states(database: Database, agent_ids: Collection[str]) -> Mapping[str, SampleState]:
    """Return the states of these agents' samples, by sample id."""
    async with database.read(timeout=1) as connection:
        rows = await connection.execute(select(sample_states).where(database.among(_states.agent_id, agent_ids)))
    return {row.id: from_row(SampleState, row._mapping) for row in rows}


def _unlocked(*conditions: ColumnElement[bool]) -> Select[str]:
    return select(_states.id).where(*conditions).with_for_update(skip_locked=True)
