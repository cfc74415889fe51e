"""Each skill's counts since this process started, for Prometheus. The number of series is bounded."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import msgspec

from registry.protocol.usage import LATENCY_BUCKETS, Tally
from registry.store.usage import Counts

SkillPlace = tuple[str, str]  # a namespace, and a skill's key
OTHER_SKILLS: SkillPlace = ("", "")

_MOST_SOURCES = 20  # per skill; further versions are counted under the empty version


class Source(NamedTuple):
    trusted: bool
    version: str


class SkillCounters(Counts):
    buckets: list[int] = msgspec.field(default_factory=lambda: [0] * (len(LATENCY_BUCKETS) + 1))
    bucketed_seconds: float = 0.0
    is_idle: bool = False  # True if nothing was counted since the last `forget_gone`


class CountersBySkill:
    """Counters for at most `most_skills` skills.

    At the limit, the caller that added the most skills loses one, so no single caller can take all the room.
    """

    def __init__(self, most_skills: int) -> None:
        self._most_skills = most_skills
        self.counters: dict[SkillPlace, dict[Source, SkillCounters]] = {}
        self._brought_by: dict[str, list[SkillPlace]] = {}

    def add(self, caller: str, place: SkillPlace, version: str, tally: Tally, *, trusted: bool) -> None:
        if place not in self.counters and not self._admit(caller, place):
            place, version = OTHER_SKILLS, ""
        by_source, source = self.counters.setdefault(place, {}), Source(trusted, version)
        if source not in by_source and len(by_source) >= _MOST_SOURCES:
            source = Source(trusted, "")
        counters = by_source.get(source) or by_source.setdefault(source, SkillCounters())
        counters.add(tally)
        counters.is_idle = False
        if tally.buckets:
            counters.buckets = [old + new for old, new in zip(counters.buckets, tally.buckets, strict=True)]
            counters.bucketed_seconds += tally.seconds

    def forget_gone(self, versions_of: Callable[[SkillPlace], Collection[str]]) -> None:
        """Drop the skills and versions that no replica has, once they have been idle long enough to be scraped."""
        for place, by_source in list(self.counters.items()):
            versions = {""} if place == OTHER_SKILLS else versions_of(place)
            for source, counters in list(by_source.items()):
                is_gone = not versions or (source.version and source.version not in versions)
                if is_gone and counters.is_idle:
                    del by_source[source]
                counters.is_idle = True
            if not by_source:
                del self.counters[place]
        kept = {caller: [*filter(self.counters.__contains__, places)] for caller, places in self._brought_by.items()}
        self._brought_by = {caller: places for caller, places in kept.items() if places}

    def _admit(self, caller: str, place: SkillPlace) -> bool:
        if len(self.counters) - (OTHER_SKILLS in self.counters) >= self._most_skills:
            equal_share = self._most_skills // (len(self._brought_by) + (caller not in self._brought_by))
            if len(self._brought_by.get(caller, ())) >= equal_share:
                return False
            del self.counters[max(self._brought_by.values(), key=len).pop()]
        self._brought_by.setdefault(caller, []).append(place)
        return True
