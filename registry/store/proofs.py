"""When each agent was last checked, and what last proved that it works.

Neither is in the change log, so both are read from the database.
"""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import func, select

from registry.protocol.samples import ProofKind
from registry.store.database import Database
from registry.store.tables import checks, recent_calls, sample_states


class Proof(NamedTuple):
    checked_at: float | None
    proved_by: ProofKind | None
    proved_at: float | None


_sample = select(func.max(sample_states.c.passed_at)).where(sample_states.c.agent_id == checks.c.agent_id)
_call = select(func.max(recent_calls.c.succeeded_at)).where(recent_calls.c.agent_id == checks.c.agent_id)
_TIMES = select(*checks.c["agent_id", "checked_at", "answered_at"], _sample.scalar_subquery(), _call.scalar_subquery())


async def read_proofs(database: Database, agent_ids: Collection[str]) -> dict[str, Proof]:
    async with database.read(timeout=1) as connection:
        rows = await connection.execute(_TIMES.where(database.among(checks.c.agent_id, agent_ids)))
    return {agent_id: _proof(*times) for agent_id, *times in rows}


def _proof(checked_at: float | None, probe: float | None, sample: float | None, call: float | None) -> Proof:
    """Choose the latest sample or call.

    A probe is frequent and proves little, so it is used only if there is neither.
    """
    if sample and sample >= (call or 0):
        return Proof(checked_at, "sample", sample)
    if call:
        return Proof(checked_at, "call", call)
    return Proof(checked_at, "probe" if probe else None, probe)
