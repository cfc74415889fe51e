"""Gives a degraded replica a trial call now and then, since only a success restores it (a half-open circuit)."""

from dataclasses import dataclass
from typing import TypeVar

from registry.protocol.choice import WeightedPool
from registry.protocol.schemas import Match

M = TypeVar("M", bound=Match)

_FIRST_PAUSE, _LONGEST_PAUSE = 10.0, 60.0
_CALLS_BETWEEN_TRIALS = 20  # or a caller whose calls are rarer than the pause would send each one to the broken replica
_FORGET_SECONDS = 3600.0


@dataclass(slots=True)
class _Schedule:
    due_at: float
    pause: float = _FIRST_PAUSE
    calls_to_wait: int = 0


class Trials:
    def __init__(self) -> None:
        self._schedules: dict[str, _Schedule] = {}  # by agent id

    def take(self, pool: WeightedPool[M], *, now: float) -> M | None:
        """Return a degraded replica whose trial is due. The next call must go there."""
        for match in pool.last_resorts:
            if not match.on_trial:
                continue
            if not (schedule := self._schedules.get(match.agent_id)):
                self._schedules = {id: old for id, old in self._schedules.items() if old.due_at > now - _FORGET_SECONDS}
                self._schedules[match.agent_id] = _Schedule(now + _FIRST_PAUSE)
            elif schedule.calls_to_wait:
                schedule.calls_to_wait -= 1
            elif schedule.due_at <= now:
                schedule.pause = min(2 * schedule.pause, _LONGEST_PAUSE)
                schedule.due_at, schedule.calls_to_wait = now + schedule.pause, _CALLS_BETWEEN_TRIALS
                return match
        return None

    def note_success(self, match: Match, *, now: float) -> None:
        """Schedule the next trial at once, since a replica may need several successes in a row to recover."""
        if not match.on_trial:
            self._schedules.pop(match.agent_id, None)
        elif schedule := self._schedules.get(match.agent_id):
            schedule.due_at, schedule.pause, schedule.calls_to_wait = now, _FIRST_PAUSE / 2, 0
