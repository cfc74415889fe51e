"""Agents that failed this client lately, which it tries last. No I/O."""

from typing import NamedTuple

from registry.client.cache import Match
from registry.protocol.choice import WeightedPool

FIRST_SECONDS = 5.0
LONGEST_SECONDS = 60.0


class _Ejection(NamedTuple):
    until: float
    seconds: float


class Ejections:
    def __init__(self) -> None:
        self._by_agent: dict[str, _Ejection] = {}

    def eject(self, agent_id: str, *, now: float) -> bool:
        """Eject an agent, for twice as long each time in a row. Return False if it is out already."""
        if self._is_out(agent_id, now):
            return False
        recent = {key: past for key, past in self._by_agent.items() if now < past.until + LONGEST_SECONDS}
        seconds = min(2 * recent[agent_id].seconds, LONGEST_SECONDS) if agent_id in recent else FIRST_SECONDS
        self._by_agent = {**recent, agent_id: _Ejection(now + seconds, seconds)}
        return True

    def pardon(self, agent_id: str) -> None:
        self._by_agent.pop(agent_id, None)

    def choose(self, pool: WeightedPool[Match], *, now: float) -> Match:
        match = pool.draw(1)[0]
        return self.order(pool, now=now)[0] if self._is_out(match.agent_id, now) else match

    def order(self, pool: WeightedPool[Match], *, now: float) -> list[Match]:
        # Ejected agents go last, not away: one of them may be the only agent left.
        return sorted(pool.draw(len(pool.items)), key=lambda match: self._is_out(match.agent_id, now))

    def _is_out(self, agent_id: str, now: float) -> bool:
        ejection = self._by_agent.get(agent_id)
        return ejection is not None and now < ejection.until
