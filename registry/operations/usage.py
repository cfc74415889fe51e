"""Who uses which skills and agents, and how their calls end."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Any, NamedTuple

from sqlalchemy import Row

from registry.directory.directory import Directory
from registry.directory.replicas import replicas_of
from registry.domain.degradation import is_trusted, role_as_witness, shortened_key
from registry.domain.permissions import ANONYMOUS, Caller
from registry.domain.records import Clock
from registry.operations.browsing import Browsing
from registry.operations.degrading import Degrading
from registry.operations.metering import Meter, Target, stored_key
from registry.operations.paging import BAD_CURSOR, from_cursor, to_cursor
from registry.operations.skill_counters import OTHER_SKILLS, SkillCounters, SkillPlace, Source
from registry.protocol.balancer import FinishedCall
from registry.protocol.calls import FAILURES, LONGEST_NAME, LoggedAttempt, LoggedCall, decisive
from registry.protocol.errors import Forbidden, InvalidRequest, RegistryUnavailable
from registry.protocol.schemas import EVERY_NAMESPACE, Page, Skill, skill_identity, skill_key
from registry.protocol.usage import (
    CallerUsage,
    Dependents,
    SkillAtStake,
    Tally,
    UsagePoint,
    UsageReport,
    UsageRow,
    VersionUsage,
)
from registry.store import usage as stored
from registry.store.database import Database
from registry.store.evidence import read_failing_skills
from registry.store.usage import COUNTED, DAY, UsageScope, every_replica
from registry.store.writer import Writer

# A large backlog is written less often, so that more counts share each write.
_ROWS_A_SECOND, _LONGEST_DELAY = 250, 30
_SMALL_BACKLOG = 1000
_LATELY = 7 * DAY
_NEEDS_A_TOKEN = "Usage is shown only to a caller with a token."


class UsageOverTime(NamedTuple):
    """A time series, with one point for every `step` seconds. A step with no use has no point."""

    step: int
    whole: list[UsagePoint]
    by_agent: dict[str, list[UsagePoint]]
    callers: list[CallerUsage]
    versions: list[VersionUsage]


class SkillMetrics(NamedTuple):
    namespace: str
    skill: str  # this and `namespace` are empty in the row that sums the skills past the limit
    live_replicas: int | None
    counters: Mapping[Source, SkillCounters]


class Usage:
    """Admins see all usage. Others see their own, and that of their own agents, in the namespaces that they read."""

    def __init__(self, database: Database, writer: Writer, directory: Directory, browsing: Browsing, clock: Clock):
        self._database, self._directory, self._browsing, self._clock = database, directory, browsing, clock
        self._settings = database.settings
        self.meter = Meter(database, directory, clock)
        self.degrading = Degrading(database, writer, directory)

    def count_call(self, caller: Caller, call: LoggedCall, key: str) -> None:
        """Count a call through the gateway: each attempt against its replica, and the call's own outcome once."""
        began = call.at.timestamp()
        for attempt in call.attempts:
            tally = Tally(attempt.agent_id, call.skill)
            tally.count_attempt(attempt.outcome)
            if attempt is decisive(call.attempts):
                tally.count_call(call.outcome, call.seconds)
            self.meter.add(caller.owner, _target_of(call, key, attempt), tally, trusted=True, began=began)
        if not call.attempts:
            tally = Tally("", call.skill)
            tally.count_call(call.outcome, call.seconds)
            target = self._target_without_agent(call.namespace, key, call.skill)
            self.meter.add(caller.owner, target, tally, trusted=True, began=began)

    def count_task_end(self, call: LoggedCall, key: str) -> None:
        """Add the outcome of a call that was counted when it returned, before its task had ended."""
        if call.attempts and call.source == "gateway":
            tally = Tally(call.attempts[-1].agent_id, call.skill)
            tally.count_outcome(call.outcome)
            tally.failed_attempts = call.outcome in FAILURES
            target = _target_of(call, key, call.attempts[-1])
            self.meter.add(call.caller, target, tally, trusted=True, began=call.at.timestamp())

    def witness(self, caller: Caller, call: FinishedCall) -> None:
        """Record an attempt through the gateway as evidence for outlier detection."""
        if entry := self._directory.entries.get(call.match.agent_id):
            tally = Tally(call.match.agent_id, call.match.skill.id)
            tally.witness(call)
            self.degrading.add(entry, call.match.skill, caller.owner, "gateway", tally)

    def report(self, caller: Caller, report: UsageReport) -> None:
        """Add a client's counts. Those for an unknown agent are ignored, since the agent may just have been removed."""
        for tally in report.tallies:
            if tally.agent_id:
                self._take_tally(caller, tally)
            elif tally.calls:
                self._take_tally_with_no_agent(caller, tally)

    def offered_skill(self, namespace: str, skill: str) -> Skill | None:
        """Return the skill with this id, or else this name, that some agent in the namespace offers, live or not."""
        key, entries, named = skill_key(skill[:2048]), self._directory.entries, None
        for agent_id, offered in self._directory.offers.get(key, {}).items():
            if entries[agent_id].record.namespace == namespace:
                if skill_identity(offered) == key:
                    return offered
                named = offered
        return named

    def keys_of(self, caller: Caller, skill: str) -> set[str]:
        """Return the stored keys that match a skill's id or name. Usage and calls are stored by id alone."""
        key, offers = skill_key(skill), self._directory.offers.get(skill_key(skill), {})
        named = set()
        for identity in (skill_identity(offer) for id, offer in offers.items() if self._browsing.peek(caller, id)):
            if identity == key:  # an id wins over a name
                return {stored_key(key)}
            named.add(identity)
        return set(map(stored_key, named or {key}))

    async def page(
        self,
        caller: Caller,
        *,
        skill: str | None = None,
        agent_id: str | None = None,
        by: str | None = None,
        namespaces: Collection[str] = (),
        since: float = 0.0,
        limit: int = 100,
        cursor: str | None = None,
    ) -> Page[UsageRow]:
        """List usage, with a row for each caller, skill, agent and version. `by` selects one caller."""
        if caller is ANONYMOUS:
            raise Forbidden(_NEEDS_A_TOKEN)
        if (after := from_cursor(cursor)) and not after.isalnum():
            raise InvalidRequest(BAD_CURSOR)
        keys, agent_ids = self.keys_of(caller, skill) if skill else None, [agent_id] if agent_id else None
        scope = await self._scope(caller, since, namespaces, skill_keys=keys, agent_ids=agent_ids)
        rows, total = await stored.read_page(self._database, scope._replace(caller=by), after, limit + 1)
        items = [
            UsageRow(
                caller=row.caller,
                namespace=row.namespace,
                skill=row.skill,
                agent_id=row.agent_id,
                version=row.version,
                used_at=_moment(row.used_at),
                **_totals(row),
            )
            for row in rows[:limit]
        ]
        return Page(items, total, to_cursor(rows[limit - 1].id) if len(rows) > limit else None)

    async def versions(
        self, caller: Caller, skill: str, *, by: str | None = None, namespaces: Collection[str] = (), since: float = 0.0
    ) -> list[VersionUsage]:
        """Return a skill's usage, for each namespace and each version of its replicas."""
        if caller is ANONYMOUS:
            raise Forbidden(_NEEDS_A_TOKEN)
        wholes = [*map(every_replica, self.keys_of(caller, skill))]
        scope = await self._scope(caller, since, namespaces, agent_ids=wholes)
        return _versions(await stored.read_by_version(self._database, scope._replace(caller=by)))

    async def skill_callers(
        self, caller: Caller, namespace: str, skill: str, *, seconds: float = _LATELY
    ) -> list[CallerUsage]:
        """Return who resolved or called a skill in the last `seconds`, busiest first. The skill may no longer exist."""
        wholes = [*map(every_replica, self.keys_of(caller, skill))]
        scope = await self._scope(caller, self._clock() - seconds, [namespace], agent_ids=wholes)
        return _callers(await stored.read_by_caller(self._database, scope))

    async def owner_callers(
        self, caller: Caller, namespace: str, owner: str, skills: Collection[Skill]
    ) -> list[CallerUsage]:
        """Like `skill_callers`, but for one owner's replicas of these skills."""
        wholes = {every_replica(stored_key(skill_identity(skill))) for skill in skills}
        scope = await self._scope(caller, self._clock() - _LATELY, [namespace], agent_ids=wholes)
        return _callers(await stored.read_by_caller(self._database, scope._replace(agent_owner=owner)))

    async def agent_callers(self, caller: Caller, agent_id: str, *, seconds: float = _LATELY) -> list[CallerUsage]:
        """Like `skill_callers`, but for one agent."""
        scope = await self._scope(caller, self._clock() - seconds, agent_ids=[agent_id])
        return _callers(await stored.read_by_caller(self._database, scope))

    async def dependents(self, caller: Caller, agent_id: str) -> Dependents:
        """Return the callers and skills that would be affected if the agent were removed or drained."""
        entry = await self._browsing.entry(caller, agent_id)
        namespace, skill_ids, has_degraded = entry.record.namespace, {}, set()
        for skill in entry.skills:
            replicas = replicas_of(self._directory, namespace, skill_identity(skill))
            others = [replica for replica in replicas if replica.is_routable and replica.record.id != agent_id]
            if all(replica.condition == "degraded" for replica in others):
                skill_ids[stored_key(skill_identity(skill))] = skill.id
                has_degraded |= {skill.id} if others else set()
        scope = await self._scope(
            caller, self._clock() - _LATELY, [namespace], agent_ids=[*map(every_replica, skill_ids)]
        )
        by_skill = defaultdict(list)
        for row in await stored.read_by_caller(self._database, scope, by_skill=True):
            by_skill[row.skill_key].append(row)
        at_stake = [SkillAtStake(id, _callers(by_skill[key])) for key, id in skill_ids.items()]
        at_stake.sort(key=lambda skill: -sum(used.calls + used.resolves for used in skill.callers))
        return Dependents(
            await self.agent_callers(caller, agent_id),
            last_of=[skill for skill in at_stake if skill.skill not in has_degraded],
            last_healthy_of=[skill for skill in at_stake if skill.skill in has_degraded],
        )

    async def of_skill(
        self, caller: Caller, namespace: str, skill: str, agent_ids: Collection[str], since: float, until: float
    ) -> UsageOverTime:
        """Return a skill's usage over time: for all its replicas together, and for each of `agent_ids`."""
        key = stored_key(skill_key(skill))
        scope = await self._scope(caller, since, [namespace], skill_keys=[key])
        return await self._over_time(scope._replace(until=until), every_replica(key), agent_ids)

    async def of_agent(self, caller: Caller, agent_id: str, since: float, until: float) -> UsageOverTime:
        """Return an agent's usage over time, summed over its skills."""
        return await self._over_time((await self._scope(caller, since))._replace(until=until), agent_id)

    async def failing_skills(self, caller: Caller, places: Collection[SkillPlace]) -> set[SkillPlace]:
        """Return those of these skills whose calls all fail, as the event `skill.failing` announces."""
        readable = {(place[0], shortened_key(place[1])): place for place in places if caller.can_read(place[0])}
        async with self._database.turn(caller.owner):
            failing = await read_failing_skills(self._database, self._clock(), readable)
        return {place for key, place in readable.items() if key in failing}

    def metrics(self, caller: Caller) -> Iterator[SkillMetrics]:
        """Yield metrics for a bounded number of the skills that the caller can read, those in use first."""
        self.meter.collect()
        in_use, offers, entries = self.meter.by_skill.counters, self._directory.offers, self._directory.entries
        if caller.reads is None and OTHER_SKILLS in in_use:
            yield SkillMetrics("", "", None, in_use[OTHER_SKILLS])
        offered = ((entries[id].record.namespace, key) for key, agents in offers.items() for id in agents)
        yield from islice(self._metrics_of(caller, chain(in_use, offered)), self._settings.max_metric_skills)

    async def run(self) -> None:
        waited = 0
        while True:
            await asyncio.sleep(1)
            waited += 1
            with suppress(RegistryUnavailable):
                await self.meter.flush_demand()
                await self.degrading.step()
                if waited >= min(1 + self.meter.backlog / _ROWS_A_SECOND, _LONGEST_DELAY):
                    waited = 0
                    await self.meter.flush()
                else:
                    await self.meter.flush_one_batch()

    async def run_tidying(self) -> None:
        while True:
            await asyncio.sleep(stored.MINUTE)
            with suppress(RegistryUnavailable):
                await self.tidy()

    async def flush(self) -> None:
        """Write everything that this process has counted, and run outlier detection on it."""
        await self.meter.flush_demand()
        await self.degrading.step()
        await self.meter.flush()

    async def tidy(self) -> None:
        self.meter.by_skill.forget_gone(self._versions_of)
        await self.degrading.tidy()
        days, most_rows = self._settings.usage_days, self._settings.max_usage_rows
        await stored.compact(self._database, self._clock(), days=days, most_rows=most_rows)

    async def close(self) -> None:
        with suppress(RegistryUnavailable, TimeoutError):
            async with asyncio.timeout(2):
                await self.meter.flush()

    async def _over_time(self, scope: UsageScope, whole: str, parts: Collection[str] = ()) -> UsageOverTime:
        step, points = stored.finest_span(self._clock() - scope.since - stored.MINUTE), defaultdict(list)
        scope = scope._replace(since=scope.since // step * step, agent_ids=[whole])
        for row in await stored.read_by_time(self._database, scope._replace(agent_ids=[whole, *parts]), step):
            points[row.agent_id].append(UsagePoint(start=_moment(row.step_start), **_totals(row)))
        callers = _callers(await stored.read_by_caller(self._database, scope))
        versions = _versions(await stored.read_by_version(self._database, scope))
        return UsageOverTime(step, points.pop(whole, []), dict(points), callers, versions)

    def _take_tally(self, caller: Caller, tally: Tally) -> None:
        entry = self._browsing.peek(caller, tally.agent_id)
        offered = self._directory.offers.get(skill_key(tally.skill[:2048]), {}).get(tally.agent_id)
        if not (entry and offered):
            return
        role = role_as_witness(caller, entry.record.namespace)
        if tally.resolves or tally.calls or tally.attempts:
            self.meter.add(
                caller.owner, Target.of(entry, offered), tally, trusted=is_trusted(caller.owner, role, entry)
            )
        if caller is not ANONYMOUS:
            self.degrading.add(entry, offered, caller.owner, role, tally)

    def _take_tally_with_no_agent(self, caller: Caller, tally: Tally) -> None:
        namespace = tally.namespace or caller.home
        if caller.can_read(namespace) and (skill := self.offered_skill(namespace, tally.skill)):
            target = self._target_without_agent(namespace, skill_identity(skill), skill.id)
            is_owner = caller is not ANONYMOUS and caller.owner == target.agent_owner
            self.meter.add(caller.owner, target, tally, trusted=is_owner or caller.role == "admin")

    def _target_without_agent(self, namespace: str, key: str, skill_id: str) -> Target:
        """Return the target for calls that reached no agent.

        If all replicas have one owner, it sees these calls too.
        """
        owners = {entry.record.owner for entry in replicas_of(self._directory, namespace, key)}
        return Target(namespace, key, skill_id, agent_owner=owners.pop() if len(owners) == 1 else "")

    def _versions_of(self, place: SkillPlace) -> set[str]:
        replicas = replicas_of(self._directory, *place)
        return {entry.card.version[:LONGEST_NAME] for entry in replicas if entry.card}

    async def _scope(
        self,
        caller: Caller,
        since: float,
        namespaces: Collection[str] = (),
        *,
        skill_keys: Collection[str] | None = None,
        agent_ids: Collection[str] | None = None,
    ) -> UsageScope:
        """Return the scope of the usage that the caller may see.

        A small backlog is flushed first, so that a caller sees the calls that it has just made.
        """
        await (self.meter.flush() if self.meter.backlog <= _SMALL_BACKLOG else self.meter.flush_one_batch())
        readable: Collection[str] | None = () if caller is ANONYMOUS else caller.reads
        if namespaces and EVERY_NAMESPACE not in namespaces:
            readable = [name for name in namespaces if readable is None or name in readable]
        party = None if caller.role == "admin" else caller.owner
        return UsageScope(max(since, 0.0), party, readable, skill_keys, agent_ids)

    def _metrics_of(self, caller: Caller, places: Iterator[SkillPlace]) -> Iterator[SkillMetrics]:
        seen = set()
        for place in places:
            if place not in seen and caller.can_read(place[0]) and (replicas := replicas_of(self._directory, *place)):
                # Replicas may spell the id differently, or each have a random one.
                skills = (self._directory.offers[place[1]][replica.record.id] for replica in replicas)
                label = min(skill.id if skill_key(skill.id) == place[1] else skill.name for skill in skills)
                live = sum(replica.is_routable for replica in replicas)
                yield SkillMetrics(place[0], label, live, self.meter.by_skill.counters.get(place, {}))
            seen.add(place)


def _target_of(call: LoggedCall, key: str, attempt: LoggedAttempt) -> Target:
    return Target(call.namespace, key, call.skill, attempt.agent_id, attempt.owner, attempt.version)


def _callers(rows: Sequence[Row[Any]]) -> list[CallerUsage]:
    callers = [CallerUsage(caller=row.caller, used_at=_moment(row.used_at), **_totals(row)) for row in rows]
    return sorted(callers, key=lambda used: (-used.calls, -used.resolves, used.caller))


def _versions(rows: Sequence[Row[Any]]) -> list[VersionUsage]:
    return [
        VersionUsage(
            namespace=row.namespace, skill=row.skill, version=row.version, used_at=_moment(row.used_at), **_totals(row)
        )
        for row in rows
    ]


def _totals(row: Row[Any]) -> dict[str, Any]:
    counts = {name: int(getattr(row, name) or 0) for name in COUNTED}
    if not counts["calls"]:
        return {**counts, "mean_seconds": None, "max_seconds": None}
    return {**counts, "mean_seconds": round(row.seconds / counts["calls"], 6), "max_seconds": round(row.max_seconds, 6)}


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
