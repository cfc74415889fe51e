"""Counts usage in memory, and writes it in batches. It also tells the crawler which agents are in use."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from hashlib import blake2b
from itertools import islice

import msgspec
from msgspec.structs import replace

from registry.caching import Budget
from registry.directory.directory import Directory
from registry.directory.replicas import replicas_of
from registry.domain.entry import Entry
from registry.domain.records import Clock
from registry.protocol.errors import RegistryUnavailable
from registry.protocol.schemas import SkillName, skill_identity
from registry.protocol.usage import LATENCY_BUCKETS, Tally
from registry.settings import MIB
from registry.store.database import Database
from registry.store.schedule import mark_wanted
from registry.store.usage import MINUTE, Counts, UsageSeries, add_usage, every_replica

MOST_WAITING = 100_000
_BATCH = 500
_MOST_BYTES_OF_MATCHES = 128 * MIB  # most of which the directory holds anyway
_WANTED_SECONDS = 600.0
_LONGEST_SKILL = 200  # Postgres limits the size of an index key

SkillPlace = tuple[str, str]  # a namespace, and a skill's key
OTHER_SKILLS: SkillPlace = ("", "")


class SkillCounters(Counts):
    """Since this process started."""

    buckets: list[int] = msgspec.field(default_factory=lambda: [0] * (len(LATENCY_BUCKETS) + 1))
    bucketed_seconds: float = 0.0


class _HandedOut(msgspec.Struct):
    agent_id: str
    namespace: str
    skill: SkillName


_decode_match = msgspec.json.Decoder(_HandedOut).decode


class Meter:
    def __init__(self, database: Database, directory: Directory, clock: Clock) -> None:
        self._database, self._directory, self._clock = database, directory, clock
        self.by_skill: dict[SkillPlace, dict[bool, SkillCounters]] = {}  # then by whether their source is trusted
        self._resolves: dict[tuple[str, bytes], int] = {}
        self._new_matches: list[bytes] = []  # those of `_resolves` whose skills have yet to be marked as wanted
        self._match_bytes = Budget(_MOST_BYTES_OF_MATCHES, self.collect)
        self._waiting: dict[tuple[str, ...], tuple[UsageSeries, Counts]] = {}  # by the names that identify a series
        self._wanted: set[SkillPlace] = set()
        self._minute = 0
        # The series and skills whose use has been written, which is needed only once a minute.
        self._seen_this_minute: set[str | SkillPlace] = set()
        self._flushing = asyncio.Lock()

    @property
    def backlog(self) -> int:
        return len(self._resolves) + len(self._waiting)

    def count_resolve(self, caller: str, match: bytes) -> None:
        """For the fast path. The match's JSON has its hash cached, and is read only once for each batch."""
        if not (count := self._resolves.get((caller, match), 0)):
            self._match_bytes.spend(len(match))
            self._new_matches.append(match)
        self._resolves[caller, match] = count + 1

    def add(self, caller: str, entry: Entry, skill: SkillName, tally: Tally, *, trusted: bool) -> None:
        agent, key = entry.record, skill_identity(skill)
        self.want(agent.namespace, key)
        counters = self._counters((agent.namespace, key))[trusted]
        _add(counters, tally)
        if tally.buckets:
            counters.buckets = [old + new for old, new in zip(counters.buckets, tally.buckets, strict=True)]
            counters.bucketed_seconds += tally.seconds

        stored = stored_key(key)
        for agent_id in (every_replica(stored), agent.id):
            names = (caller, agent.namespace, stored, agent_id, agent.owner)
            if names not in self._waiting:
                if len(self._waiting) >= MOST_WAITING:
                    return
                series_id = blake2b("\0".join(names).encode(), digest_size=10).hexdigest()
                self._waiting[names] = UsageSeries(series_id, *names, skill.id[:_LONGEST_SKILL], 0), Counts()
            _add(self._waiting[names][1], tally)

    def want(self, namespace: str, skill_key: str) -> None:
        if (namespace, skill_key) not in self._seen_this_minute:
            self._wanted.add((namespace, skill_key))

    def collect(self) -> None:
        """Take in the fast path's resolves."""
        for _ in self._collecting():
            pass

    async def flush(self) -> None:
        """What an outage of the database keeps from being written waits for the next flush."""
        async with self._flushing:
            now = self._turn_minute()
            await self._collect_gently()
            for _ in range(0, len(self._waiting), _BATCH):
                await self._write_batch(now)

    async def flush_demand(self) -> None:
        """Mark the replicas of the skills in use as wanted. It costs little, so it need not wait for a flush."""
        self._turn_minute()
        until = self._database.clock() + _WANTED_SECONDS
        if len(self._resolves) > MOST_WAITING:  # before their bytes force it all at once, while requests wait
            await self._collect_gently()
        matches, self._new_matches = self._new_matches, []
        for number, match in enumerate(map(_decode_match, matches), 1):
            self.want(match.namespace, skill_identity(match.skill))
            if number % _BATCH == 0:
                await asyncio.sleep(0)
        wanted = set(self._wanted)
        agent_ids = list({entry.record.id for place in wanted for entry in replicas_of(self._directory, *place)})
        for start in range(0, len(agent_ids), 10 * _BATCH):
            batch = agent_ids[start : start + 10 * _BATCH]
            await mark_wanted(self._database, batch, until)
        self._wanted -= wanted
        self._seen_this_minute |= wanted

    def _turn_minute(self) -> float:
        now = self._clock()
        if now // MINUTE != self._minute or len(self._seen_this_minute) > 3 * MOST_WAITING:
            self._minute, self._seen_this_minute = int(now // MINUTE), set()
        return now

    async def _collect_gently(self) -> None:
        for _ in self._collecting():
            await asyncio.sleep(0)

    def _collecting(self) -> Iterator[None]:
        """It yields after each batch, so that a flush can let requests through."""
        resolves, self._resolves, self._new_matches = self._resolves, {}, []
        self._match_bytes.reset()
        for number, ((caller, encoded), count) in enumerate(resolves.items(), 1):
            match = _decode_match(encoded)
            if entry := self._directory.entries.get(match.agent_id):
                tally = Tally(match.agent_id, match.skill.id, resolves=count)
                self.add(caller, entry, match.skill, tally, trusted=True)
            if number % _BATCH == 0:
                yield

    async def _write_batch(self, now: float) -> None:
        batch = {names: self._waiting.pop(names) for names in list(islice(self._waiting, _BATCH))}
        added = {series.id: counts for series, counts in batch.values()}
        touched = [replace(it, used_at=now) for it, _ in batch.values() if it.id not in self._seen_this_minute]
        try:
            await add_usage(self._database, touched, added, now)
        except (RegistryUnavailable, asyncio.CancelledError):
            for names, (series, counts) in batch.items():
                _add(self._waiting.setdefault(names, (series, Counts()))[1], counts)
            raise
        self._seen_this_minute.update(added)

    def _counters(self, place: SkillPlace) -> dict[bool, SkillCounters]:
        if place not in self.by_skill and len(self.by_skill) >= self._database.settings.max_metric_skills:
            place = OTHER_SKILLS
        return self.by_skill.get(place) or self.by_skill.setdefault(place, defaultdict(SkillCounters))

    def forget_gone_skills(self) -> None:
        for place in [it for it in self.by_skill if it != OTHER_SKILLS and not replicas_of(self._directory, *it)]:
            del self.by_skill[place]


def stored_key(skill_key: str) -> str:
    return skill_key[:_LONGEST_SKILL]


def _add(counts: Counts, more: Counts | Tally) -> None:
    counts.resolves += more.resolves
    counts.calls += more.calls
    counts.failures += more.failures
    counts.seconds += more.seconds
    counts.max_seconds = max(counts.max_seconds, more.max_seconds)
