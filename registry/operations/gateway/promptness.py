"""Decides whether to ask a replica for a task's id before its answer is ready.

With the id, a call that is cut off can tell its caller which task to follow. Learning it takes a stream or polls, which
cost several times as much as one request. So it is skipped for a replica that has a long run of quick answers.
"""

from collections import Counter

from registry.protocol.schemas import Match

_PROMPT_SECONDS = 1.0
_CALLS_TO_PROVE, _CALLS_AFTER_A_SLOW_ONE = 30, 10_000
_MOST_REPLICAS = 100_000


class Promptness:
    def __init__(self) -> None:
        self._streaks: Counter[tuple[str, str]] = Counter()

    def is_prompt(self, match: Match) -> bool:
        return self._streaks[match.agent_id, match.skill.id] >= _CALLS_TO_PROVE

    def note(self, match: Match, seconds: float, *, has_answered: bool) -> None:
        if len(self._streaks) >= _MOST_REPLICAS:
            self._streaks.clear()
        if seconds > _PROMPT_SECONDS:
            self._streaks[match.agent_id, match.skill.id] = _CALLS_TO_PROVE - _CALLS_AFTER_A_SLOW_ONE
        elif has_answered:
            self._streaks[match.agent_id, match.skill.id] += 1
