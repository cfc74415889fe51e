"""Counts usage in memory, and writes it in batches. It also tells the crawler which agents are in use."""

import asyncio
from collections.abc import Iterator
from hashlib import blake2b
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from registry.caching import Budget
from registry.directory.directory import Directory
from registry.directory.replicas import replicas_of
from registry.domain.entry import Entry
from registry.domain.records import Clock
from registry.fairness import FairQueue, ShareExceeded
from registry.operations.skill_counters import CountersBySkill, SkillPlace
from registry.protocol.calls import LONGEST_NAME
from registry.protocol.errors import RegistryUnavailable
from registry.protocol.schemas import Skill, SkillName, skill_identity
from registry.protocol.usage import Tally
from registry.settings import MIB
from registry.store.database import Database
from registry.store.schedule import mark_wanted
from registry.store.usage import MINUTE, Counts, UsageSeries, add_usage, every_replica

MOST_WAITING = 200_000  # the most series that may wait to be written; one caller gets at most half
_BATCH = 500
_MOST_BYTES_OF_MATCHES = 128 * MIB  # the directory holds most of these bytes anyway
_WANTED_SECONDS = 600.0

_Names = tuple[str, str, str, str, str, str]  # the fields that identify a `UsageSeries`
_Key = tuple[_Names, float | None]  # a series and the start of a minute. None is the minute in which it is written


class Target(NamedTuple):
    """The skill and agent that were used. The agent's fields are empty if the call reached no agent."""

    namespace: str
    skill_key: str
    skill_id: str
    agent_id: str = ""
    agent_owner: str = ""
    version: str = ""

    @classmethod
    def of(cls, entry: Entry, skill: Skill | SkillName) -> "Target":
        agent, version = entry.record, entry.card.version if entry.card else ""
        return cls(agent.namespace, skill_identity(skill), skill.id, agent.id, agent.owner, version[:LONGEST_NAME])


class _HandedOut(msgspec.Struct):
    agent_id: str
    namespace: str
    skill: SkillName


_decode_match = msgspec.json.Decoder(_HandedOut).decode


class Meter:
    def __init__(self, database: Database, directory: Directory, clock: Clock) -> None:
        self._database, self._directory, self._clock = database, directory, clock
        self.by_skill = CountersBySkill(database.settings.max_metric_skills)
        self.lost_calls = self.lost_resolves = 0  # dropped because too many series waited for the database
        self._resolves: dict[tuple[str, bytes], int] = {}
        self._new_matches: list[bytes] = []  # the matches in `_resolves` whose skills are not yet marked as wanted
        self._match_bytes = Budget(_MOST_BYTES_OF_MATCHES, self.collect)
        self._waiting: dict[_Key, tuple[UsageSeries, Counts]] = {}
        self._turns = FairQueue[_Key](MOST_WAITING)  # the same keys, in the order of writing
        self._wanted: set[SkillPlace] = set()
        self._minute = 0
        # The series and skills whose last use was already written this minute. Once a minute is enough.
        self._seen_this_minute: set[str | SkillPlace] = set()
        self._flushing = asyncio.Lock()

    @property
    def backlog(self) -> int:
        return len(self._resolves) + len(self._waiting)

    def count_resolve(self, caller: str, match: bytes) -> None:
        """Count a resolve cheaply. `match` is JSON whose hash is cached, and it is decoded only once per batch."""
        if not (count := self._resolves.get((caller, match), 0)):
            self._match_bytes.spend(len(match))
            self._new_matches.append(match)
        self._resolves[caller, match] = count + 1

    def add(self, caller: str, target: Target, tally: Tally, *, trusted: bool, began: float | None = None) -> None:
        """A call counts in the minute in which it `began`, if that is known, which is where the call log lists it."""
        namespace, key, skill_id, agent_id, agent_owner, version = target
        self.want(namespace, key)
        self.by_skill.add(caller, (namespace, key), version, tally, trusted=trusted)
        stored, minute = stored_key(key), began and began // MINUTE * MINUTE
        for replica in (every_replica(stored), agent_id):
            names = (caller, namespace, stored, replica, agent_owner, version)
            if not (counts := self._counts_for((names, minute), skill_id)):
                self.lost_calls += tally.calls
                self.lost_resolves += tally.resolves
                return
            counts.add(tally)

    def want(self, namespace: str, skill_key: str) -> None:
        if (namespace, skill_key) not in self._seen_this_minute:
            self._wanted.add((namespace, skill_key))

    def collect(self) -> None:
        """Add the resolves that `count_resolve` buffered to the counts."""
        for _ in self._collecting():
            pass

    async def flush(self) -> None:
        """Write all waiting counts. If the database is unavailable, they are kept for the next flush."""
        async with self._flushing:
            now = self._advance_minute()
            await self._collect_gently()
            for _ in range(0, len(self._waiting), _BATCH):
                await self._write_batch(now)

    async def flush_one_batch(self) -> None:
        """Write one batch. Callers take turns in it, so a quiet caller does not wait behind a busy one's backlog."""
        if self._waiting and not self._flushing.locked():
            async with self._flushing:
                await self._write_batch(self._advance_minute())

    async def flush_demand(self) -> None:
        """Tell the crawler which agents offer skills that are in use.

        This is cheap, so it runs more often than `flush`.
        """
        self._advance_minute()
        until = self._database.clock() + _WANTED_SECONDS
        # Collect early, or the byte budget will force it and block requests.
        if len(self._resolves) > MOST_WAITING // 2:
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

    def _advance_minute(self) -> float:
        now = self._clock()
        if now // MINUTE != self._minute or len(self._seen_this_minute) > 2 * MOST_WAITING:
            self._minute, self._seen_this_minute = int(now // MINUTE), set()
        return now

    async def _collect_gently(self) -> None:
        for _ in self._collecting():
            await asyncio.sleep(0)

    def _collecting(self) -> Iterator[None]:
        """Move the buffered resolves into the counts, yielding after each batch so that requests can run."""
        resolves, self._resolves, self._new_matches = self._resolves, {}, []
        self._match_bytes.reset()
        for number, ((caller, encoded), count) in enumerate(resolves.items(), 1):
            match = _decode_match(encoded)
            if entry := self._directory.entries.get(match.agent_id):
                tally = Tally(match.agent_id, match.skill.id, resolves=count)
                self.add(caller, Target.of(entry, match.skill), tally, trusted=True)
            if number % _BATCH == 0:
                yield

    async def _write_batch(self, now: float) -> None:
        batch = {key: self._waiting.pop(key) for key in self._turns.pop_batch(_BATCH)}
        added = [(series.id, minute or now, counts) for (_, minute), (series, counts) in batch.items()]
        touched = {
            series.id: replace(series, used_at=now)
            for series, _ in batch.values()
            if series.id not in self._seen_this_minute
        }
        try:
            await add_usage(self._database, touched.values(), added)
        except (RegistryUnavailable, asyncio.CancelledError):
            for key, (series, counts) in batch.items():
                if waiting := self._counts_for(key, series.skill):
                    waiting.add(counts)
                elif series.agent_id != every_replica(series.skill_key):
                    self.lost_calls += counts.calls
                    self.lost_resolves += counts.resolves
            raise
        self._seen_this_minute.update(touched)

    def _counts_for(self, key: _Key, skill_id: str) -> Counts | None:
        """Return the series' unwritten counts, or None if its caller has no room for another series."""
        if key not in self._waiting:
            names = key[0]
            try:
                self._turns.put(names[0], key)
            except ShareExceeded:
                return None
            series_id = blake2b("\0".join(names).encode(), digest_size=10).hexdigest()
            self._waiting[key] = UsageSeries(series_id, *names, skill_id[:LONGEST_NAME], 0), Counts()
        return self._waiting[key][1]


def stored_key(skill_key: str) -> str:
    return skill_key[:LONGEST_NAME]
