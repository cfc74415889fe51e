"""Counts the calls that wait for each skill in this process, and how long they waited."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic

from registry.protocol.schemas import Match, skill_identity
from registry.protocol.usage import LATENCY_BUCKETS


@dataclass(slots=True)
class SkillWaits:
    waiting: int = 0
    buckets: list[int] = field(default_factory=lambda: [0] * (len(LATENCY_BUCKETS) + 1))
    seconds: float = 0.0


class Waits:
    def __init__(self, most_skills: int) -> None:
        self._most_skills = most_skills
        self.by_skill: dict[tuple[str, str], SkillWaits] = {}  # by namespace and `skill_identity`, in LRU order

    @contextmanager
    def counted(self, match: Match) -> Iterator[None]:
        skill, began = (match.namespace, skill_identity(match.skill)), monotonic()
        waits = self.by_skill[skill] = self.by_skill.pop(skill, SkillWaits())
        if len(self.by_skill) > self._most_skills:
            del self.by_skill[next(iter(self.by_skill))]
        waits.waiting += 1
        try:
            yield
        finally:
            seconds = monotonic() - began
            waits.waiting -= 1
            waits.buckets[bisect_left(LATENCY_BUCKETS, seconds)] += 1
            waits.seconds += seconds
