"""Compares the directory with the alerts, one changed subject at a time. It does no I/O."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple, get_args

from msgspec.structs import replace
from sortedcontainers import SortedList

from registry.domain import alerts
from registry.domain.alerts import DEGRADED, DOWN, GONE, IDLE, OK, Alert, Observation, Subject, SubjectKind
from registry.domain.approval import spelled_identity
from registry.domain.credentials import EXPIRING
from registry.domain.degradation import shortened_key
from registry.domain.entry import Entry
from registry.domain.lifecycle import is_abandoned
from registry.protocol.schemas import skill_identity, skill_key

_STATES = {"live": OK, "unproved": OK, "degraded": DEGRADED, "down": DOWN, "invalid": DOWN}


class Announcement(NamedTuple):
    before: Alert
    after: Alert
    entries: list[Entry]  # the subject's agents, most recently changed first


class Observations(NamedTuple):
    changed: dict[Subject, Alert | None]
    announcements: list[Announcement]


class Monitor:
    def __init__(self, stored: Iterable[Alert], grace: float) -> None:
        self._grace = grace
        self._alerts: dict[Subject, Alert] = {}
        self._timers = SortedList()  # of (time, subject)
        self._members: dict[Subject, dict[str, tuple[Entry, tuple[str, ...]]]] = {}  # by agent id, with its names
        # By owner, in the order of their turns.
        self._dirty: OrderedDict[str, dict[SubjectKind, set[Subject]]] = OrderedDict()
        self._failing_skills: set[tuple[str, str]] = set()
        for alert in stored:
            self._put(alert.subject, alert)
            self._mark(alert.owner, alert.subject)

    @property
    def is_behind(self) -> bool:
        return bool(self._dirty)

    def update(self, before: Entry | None, after: Entry | None) -> None:
        """A listener for `Directory.subscribe`. It also accepts a `before` that it has never seen."""
        if before:
            for subject in _subjects(before).keys() & self._members.keys():
                self._mark(before.record.owner, subject)
                self._members[subject].pop(before.record.id, None)
                if not self._members[subject]:
                    del self._members[subject]
        if after:
            for subject, names in _subjects(after).items():
                self._mark(after.record.owner, subject)
                self._members.setdefault(subject, {})[after.record.id] = after, names

    def set_failing_skills(self, failing: set[tuple[str, str]]) -> None:
        """Set the skills whose calls all fail, each as a namespace and a shortened key."""
        changed, self._failing_skills = failing ^ self._failing_skills, failing
        if changed:
            for subject, members in self._members.items():
                if subject.kind == "skill" and (subject.namespace, shortened_key(subject.key)) in changed:
                    self._mark(next(iter(members.values()))[0].record.owner, subject)

    def step(self, now: float, most_subjects: int, most_events: int, *, baseline: bool = False) -> Observations:
        """Judge what has changed or is due. Owners take turns."""
        while self._timers and self._timers[0][0] <= now:
            _, subject = self._timers.pop(0)
            self._mark(self._alerts[subject].owner, subject)
        findings = Observations({}, [])
        for owner, subject in islice(self._take_dirty(), most_subjects):
            before, found = self._alerts.get(subject), self._observe(subject)
            if baseline:
                after, is_due = alerts.baseline(subject, found, now), False
            else:
                after, is_due = alerts.advance(subject, before, found, now, self._grace)
            after = after and replace(after, owner=before.owner if before else owner)
            self._put(subject, after)
            if after != before:
                findings.changed[subject] = after
            if is_due and after:
                entries = sorted((it for it, _ in self._members.get(subject, {}).values()), key=self._age)
                findings.announcements.append(Announcement(before or after, after, entries))
                if len(findings.announcements) == most_events:
                    break
        return findings

    def _mark(self, owner: str, subject: Subject) -> None:
        if owner not in self._dirty:
            self._dirty[owner] = {kind: set() for kind in get_args(SubjectKind)}
        self._dirty[owner][subject.kind].add(subject)

    def _take_dirty(self) -> Iterator[tuple[str, Subject]]:
        """Yield dirty subjects, owners taking turns.

        Skills go before agents, since they depend on agents' old alerts.
        """
        while self._dirty:
            owner, by_kind = self._dirty.popitem(last=False)
            subject = next(filter(None, by_kind.values())).pop()
            if any(by_kind.values()):
                self._dirty[owner] = by_kind
            yield owner, subject

    def _observe(self, subject: Subject) -> Observation:
        if not (members := self._members.get(subject)):
            return Observation(DOWN if subject.kind == "skill" else GONE, sudden=False, exists=False)
        entry, names = next(iter(members.values()))
        match subject.kind:
            case "skill":
                if any(member.is_routable for member, _ in members.values()):
                    is_failing = (subject.namespace, shortened_key(subject.key)) in self._failing_skills
                    return Observation(DEGRADED if is_failing else OK, names=names)
                return Observation(
                    DOWN, any(self._has_just_failed(member) for member, _ in members.values()), names=names
                )
            case "approval":
                return Observation(DOWN, names=names)
            case "agent":
                return Observation(_state_of(entry), self._was_working(entry))
            case "card":
                return Observation(entry.record.card_digest or "", names=names)

    def _has_just_failed(self, entry: Entry) -> bool:
        return _state_of(entry) == DOWN and self._was_working(entry)

    def _was_working(self, entry: Entry) -> bool:
        alert = self._alerts.get(Subject("agent", entry.record.id))
        return alert is not None and alert.seen in (OK, DEGRADED)

    def _age(self, entry: Entry) -> float:
        alert = self._alerts.get(Subject("agent", entry.record.id))
        return -alert.since if alert else 0

    def _put(self, subject: Subject, alert: Alert | None) -> None:
        if (old := self._alerts.pop(subject, None)) and old.wake_at is not None:
            self._timers.discard((old.wake_at, subject))
        if alert:
            self._alerts[subject] = alert
            if alert.wake_at is not None:
                self._timers.add((alert.wake_at, subject))


def _state_of(entry: Entry) -> str:
    # An agent that was drained is often stopped next, which is no fault.
    return IDLE if entry.record.draining else _STATES.get(entry.condition, IDLE)


def _subjects(entry: Entry) -> dict[Subject, tuple[str, ...]]:
    """Return the subjects that an agent affects, each with its `Observation.names`."""
    record = entry.record
    if record.kind != "agent":
        return {}
    subjects: dict[Subject, tuple[str, ...]] = {Subject("agent", record.id): ()}
    if entry.card:
        subjects[Subject("card", record.id)] = tuple(withheld.skill for withheld in entry.withheld)
    for skill in entry.skills:
        subjects[Subject("skill", skill_identity(skill), record.namespace)] = (spelled_identity(skill),)
    for withheld in entry.withheld:
        if withheld.state == "awaiting" and not is_abandoned(record):
            subjects[Subject("approval", skill_key(withheld.skill), record.namespace, record.owner)] = (withheld.skill,)
    if record.credential and not is_abandoned(record):
        for warning in (problem for problem in record.verdict.problems if problem.code == EXPIRING):
            subject = Subject.of_expiry(record.credential, record.namespace, record.owner)
            subjects[subject] = (record.credential, warning.message)
    return subjects
