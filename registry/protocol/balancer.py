"""Spreads calls over replicas by weight and calls in flight, and tries a failing replica last (outlier ejection)."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from math import log
from typing import TypeVar

from registry.protocol.choice import WeightedPool
from registry.protocol.failover import Outcome
from registry.protocol.schemas import Match
from registry.protocol.trials import Trials

M = TypeVar("M", bound=Match)
_Tier = tuple[bool, bool, bool]  # a replica gets calls only when no replica of a lower tier can take them

FAILURES_IN_A_ROW = 3
FIRST_SECONDS = 5.0
LONGEST_SECONDS = 60.0
# Bounded loads: a replica is passed over while it has this many times its share of the calls in flight.
_LOAD_FACTOR = 1.25
_SMALL_LOAD = 2  # this many calls can pile up by chance, and skipping a replica for that would starve a canary


@dataclass(slots=True)
class _ReplicaHealth:
    in_flight: int = 0
    failures: int = 0
    failed_at: float = 0.0
    ejected_until: float = 0.0
    ejected_for: float = 0.0


@dataclass(slots=True)
class Placement:
    """A call in flight. `siblings` are the replicas that it was chosen from, and is empty if the caller pinned it."""

    match: Match
    siblings: Sequence[Match]
    started_at: float
    is_trial: bool


@dataclass(slots=True)
class FinishedCall:
    """One attempt at one agent. With no `outcome`, the caller left or reached its own deadline."""

    match: Match
    outcome: Outcome | None
    seconds: float
    is_evidence: bool  # whether it can be compared with calls to the other replicas
    ejected: bool  # whether it got the replica ejected


_HEALTHY = _ReplicaHealth()


class Balancer:
    """Chooses replicas. It tracks each skill of each agent for as long as that has calls in flight or failures.

    `choose` and `order` change nothing, so any thread may call them.
    """

    def __init__(self) -> None:
        self._health: dict[tuple[str, str], _ReplicaHealth] = {}
        self.trials = Trials()

    def choose(self, pool: WeightedPool[M], *, now: float) -> M:
        if len(pool.items) == 1:
            return pool.items[0]
        match = pool.draw(1)[0]
        health = self._health_of(match)
        if now >= health.ejected_until and health.in_flight <= _SMALL_LOAD:
            return match
        return self._ranked([match, *(it for it in pool.draw(len(pool.items)) if it is not match)], now)[0]

    def order(self, pool: WeightedPool[M], *, now: float) -> list[M]:
        """Return every replica, in the order in which to try them."""
        return self._ranked(pool.draw(len(pool.items)), now)

    def healthiest(self, replicas: Sequence[M], *, now: float) -> list[M]:
        """Leave out the ejected replicas and those of weight 0, unless there are no better ones."""
        tiers = [self._tier(match, now)[:2] for match in replicas]
        best = min(tiers, default=None)
        return [match for match, tier in zip(replicas, tiers, strict=True) if tier == best]

    def order_for(self, key: str, replicas: Sequence[M], *, now: float) -> list[M]:
        """Like `order`, but by weighted rendezvous hashing: one key gives the same order everywhere, at any load."""

        def rank(match: M) -> tuple[_Tier, float]:
            hashed = int.from_bytes(blake2b(f"{match.agent_id} {key}".encode(), digest_size=6).digest(), "big")
            return self._tier(match, now), -log(1 - hashed / 2**48) / (match.weight or 1)

        return sorted(replicas, key=rank)

    def begin(self, match: Match, siblings: Sequence[Match] = (), *, now: float) -> Placement:
        """Count a call as in flight. Every placement must be passed to `finish`."""
        health = self._record(match)
        health.in_flight += 1
        is_trial = bool(health.ejected_for) and now >= health.ejected_until
        if is_trial:  # keep other calls away until this one has ended
            health.ejected_until = now + health.ejected_for
        return Placement(match, siblings, now, is_trial)

    def finish(self, placement: Placement, outcome: Outcome | None, *, now: float) -> FinishedCall:
        match, health = placement.match, self._record(placement.match)
        health.in_flight -= 1
        is_evidence = outcome is not None and len(placement.siblings) > 1
        is_outlier = outcome in (Outcome.UNAVAILABLE, Outcome.BROKEN)
        if outcome is Outcome.SUCCESS:
            self._health[match.agent_id, match.skill.id] = _ReplicaHealth(health.in_flight)
            self.trials.note_success(match, now=now)
        elif outcome is Outcome.FAILED and is_evidence:
            health.failures, health.failed_at = health.failures + 1, now
            # A message that fails on every replica says nothing about this one.
            is_outlier = (placement.is_trial or health.failures >= FAILURES_IN_A_ROW) and any(
                not other.failures or now > other.failed_at + LONGEST_SECONDS
                for other in map(self._health_of, placement.siblings)
            )
        if is_outlier and placement.is_trial:
            health.ejected_until = now
        ejected = is_outlier and self.eject(match, now=now)
        if self._health_of(match) == _HEALTHY:
            del self._health[match.agent_id, match.skill.id]
        return FinishedCall(match, outcome, now - placement.started_at, is_evidence, ejected)

    def eject(self, match: Match, *, now: float) -> bool:
        """Try a replica last, for twice as long each time in a row. Return False if it is ejected already."""
        if now < self._health_of(match).ejected_until:
            return False
        self._health = {
            key: health
            for key, health in self._health.items()
            if health.in_flight or now < max(health.ejected_until, health.failed_at) + LONGEST_SECONDS
        }
        health = self._record(match)
        health.ejected_for = min(2 * health.ejected_for, LONGEST_SECONDS) or FIRST_SECONDS
        health.ejected_until, health.failed_at = now + health.ejected_for, now
        return True

    def forget(self, agent_id: str) -> None:
        """Forget an agent's failures and ejections."""
        for key in [key for key in self._health if key[0] == agent_id]:
            if in_flight := self._health.pop(key).in_flight:
                self._health[key] = _ReplicaHealth(in_flight)

    def _health_of(self, match: Match) -> _ReplicaHealth:
        return self._health.get((match.agent_id, match.skill.id), _HEALTHY)

    def _record(self, match: Match) -> _ReplicaHealth:
        return self._health.setdefault((match.agent_id, match.skill.id), _ReplicaHealth())

    def _tier(self, match: Match, now: float) -> _Tier:
        # Ejected replicas go last, not away: one of them may be the only agent left.
        return now < self._health_of(match).ejected_until, not match.weight, match.fallback

    def _ranked(self, drawn: list[M], now: float) -> list[M]:
        best = min((self._tier(match, now) for match in drawn), default=None)
        usable = [match for match in drawn if self._tier(match, now) == best]
        load_per_weight = sum(self._health_of(it).in_flight for it in usable) / (sum(it.weight for it in usable) or 1)

        def rank(match: M) -> tuple[_Tier, bool]:
            limit = max(_SMALL_LOAD, _LOAD_FACTOR * load_per_weight * match.weight + 0.5)
            return self._tier(match, now), self._health_of(match).in_flight > limit

        return sorted(drawn, key=rank)
