"""Every record, in memory. Only the follower changes it, and whatever is derived from it subscribes to it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from time import monotonic
from typing import Any, TypeVar, cast

from msgspec import json
from msgspec.structs import replace

from registry.directory.feed import EntryChange, Feed, Step
from registry.directory.twins import Twins
from registry.domain.approval import ApprovalRules
from registry.domain.entry import Entry
from registry.domain.lifecycle import condition_of
from registry.domain.records import AgentRecord, ApprovalRecord, ApprovalRequirement, CardRecord, LogEntry, Record
from registry.protocol.approvals import EVERY_SKILL
from registry.protocol.schemas import EVERY_NAMESPACE, Skill, skill_key
from registry.store import annex
from registry.store.changelog import Snapshot, card_digests

T = TypeVar("T")
R = TypeVar("R", bound=Record)
Listener = Callable[[T | None, T | None], None]  # called with a value before and after its change


class Directory:
    def __init__(self, backlog: int) -> None:
        self.feed = Feed(backlog)
        self.fresh_until = 0.0  # a `monotonic` time
        self.entries: dict[str, Entry] = {}
        self.by_url_key: dict[str, Entry] = {}
        self.offers: dict[str, dict[str, Skill]] = {}  # skill key → agent id → that agent's skill
        self.approval = ApprovalRules()
        self._twins = Twins(self.entries, self.by_url_key)
        self._barred: dict[str, set[str]] = {}  # skill key → the ids of the agents that approval bars from it
        self.agents_of: Counter[str] = Counter()
        self.leases_of: Counter[str] = Counter()
        self.stale_agents = 0
        self._records: defaultdict[type[Record], dict[str, Any]] = defaultdict(dict)
        self._listeners: list[Listener[Entry]] = []
        self._record_listeners: defaultdict[type[Record], list[Listener[Any]]] = defaultdict(list)

    @property
    def stale(self) -> bool:
        """Whether replies may be out of date.

        This tests a deadline and not a flag, because a process that was frozen answers requests before its follower
        runs again.
        """
        return monotonic() >= self.fresh_until

    def records(self, record_type: type[R]) -> Mapping[str, R]:
        """Return a live view of the records of one type, by id. Agents are in `entries` instead."""
        return self._records[record_type]

    def subscribe(self, listener: Listener[Entry]) -> None:
        """Call the listener for each change to an agent, starting with each existing agent as if it were new."""
        self._listeners.append(listener)
        for entry in self.entries.values():
            listener(None, entry)

    def subscribe_to(self, record_type: type[R], listener: Listener[R]) -> None:
        """Like `subscribe`, for another type of record."""
        self._record_listeners[record_type].append(listener)
        for record in self._records[record_type].values():
            listener(None, record)

    def apply(self, change: LogEntry, cards: Mapping[str, CardRecord]) -> None:
        """Apply one entry of the change log. `cards` must hold the new card, if the change brings one."""
        record = change.after or change.before
        changes: list[EntryChange] = []
        if isinstance(record, AgentRecord):
            since = None
            if known := self.entries.get(record.id):
                record = annex.complete(record, cast(AgentRecord | None, change.before), known.record)
                since = known.since if condition_of(known.record)[0] == condition_of(record)[0] else change.at
            changes = self._replace(known, self._entry(record, cards, since) if change.after else None)
        elif record:
            changes = self._put(type(record), record.id, change.after)
        self.feed.add(Step(change.previous, change.position, tuple(changes)))

    def load(self, snapshot: Snapshot) -> None:
        stored = {(type(record), record.id): record for record in snapshot.records}
        for key in [(record_type, id) for record_type, by_id in self._records.items() for id in by_id]:
            if key not in stored:
                self._put(*key, None)
        for entry in list(self.entries.values()):
            if (AgentRecord, entry.record.id) not in stored:
                self._replace(self.entries[entry.record.id], None)
        for key, record in stored.items():
            if not isinstance(record, AgentRecord):
                self._put(*key, record)
            elif not (before := self.entries.get(record.id)) or before.record != record:
                self._replace(before, self._entry(record, snapshot.cards, snapshot.since.get(record.id)))

        # Rebuild the feed, so that watchers can resume from before the snapshot. That cannot reach back past a change
        # in approvals, or past a change whose card is no longer stored.
        self.feed.restart(snapshot.position)
        self.feed.replayed_until = snapshot.position.revision
        for change in snapshot.recent:
            is_a_decision = isinstance(change.after or change.before, ApprovalRecord | ApprovalRequirement)
            if is_a_decision or not card_digests([change]) <= snapshot.cards.keys():
                self.feed.restart(change.position)
                continue
            sides = (change.before, change.after)
            before, after = (
                self._entry(side, snapshot.cards) if isinstance(side, AgentRecord) else None for side in sides
            )
            self.feed.add(Step(change.previous, change.position, ((before, after),) if before or after else ()))

    def _entry(self, record: AgentRecord, cards: Mapping[str, CardRecord], since: datetime | None = None) -> Entry:
        digest, known = record.card_digest, self.entries.get(record.id)
        if known and known.stored_card and known.stored_card.digest == digest:
            return Entry.of(record, known.stored_card, self.approval, since)
        # If the card is no longer stored, a later change has replaced it, and that change will be applied next.
        stored = cards.get(digest or "")
        return Entry.of(record, stored and self._shared(stored), self.approval, since)

    def _shared(self, stored: CardRecord) -> CardRecord:
        """Return an equal card that shares a replica's objects, if the two differ only in endpoints.

        That saves memory.
        """
        card = stored.card
        offers = self.offers.get(skill_key(card.skills[0].id)) if card.skills else None
        if offers and (sibling := self.entries[next(reversed(offers))].stored_card):
            twin = replace(sibling.card, interfaces=card.interfaces)
            if json.encode(twin) == json.encode(card):  # compared as JSON, since in Python 1 == True
                return replace(stored, card=twin)
        return stored

    def _rebuilt(self, entry: Entry) -> Entry:
        return Entry.of(entry.record, entry.stored_card, self.approval, entry.since)

    def _replace(self, before: Entry | None, after: Entry | None) -> list[EntryChange]:
        change = self._swap(before, after)
        return [change, *(self._swap(*twin) for twin in self._twins.follow(change, self._rebuilt))]

    def _swap(self, before: Entry | None, after: Entry | None) -> EntryChange:
        if before:
            self._count(before.record, -1)
            del self.entries[before.record.id], self.by_url_key[before.record.url_key]
        if after:
            self._count(after.record, 1)
            self.entries[after.record.id] = self.by_url_key[after.record.url_key] = after
        if not (before and after and before.skills is after.skills and before.barred_keys == after.barred_keys):
            self._swap_offers(before, after)
        for listener in self._listeners:
            listener(before, after)
        return before, after

    def _swap_offers(self, before: Entry | None, after: Entry | None) -> None:
        if before:
            for key in before.skills_by_key():
                del self.offers[key][before.record.id]
                if not self.offers[key]:
                    del self.offers[key]
            for key in before.barred_keys:
                self._barred[key].remove(before.record.id)
                if not self._barred[key]:
                    del self._barred[key]
        if after:
            for key, skill in after.skills_by_key().items():
                self.offers.setdefault(key, {})[after.record.id] = skill
            for key in after.barred_keys:
                self._barred.setdefault(key, set()).add(after.record.id)

    def _count(self, record: AgentRecord, sign: int) -> None:
        self.agents_of[record.owner] += sign
        self.leases_of[record.owner] += sign * record.leases
        self.stale_agents += sign * record.stale

    def _put(self, record_type: type[Record], id: str, after: Record | None) -> list[EntryChange]:
        before = self._records[record_type].pop(id, None)
        if after:
            self._records[record_type][id] = after
        if before == after:
            return []
        for listener in self._record_listeners[record_type]:
            listener(before, after)
        if not isinstance(record := after or before, ApprovalRecord | ApprovalRequirement):
            return []
        self.approval.put(record, present=after is not None)
        changes: list[EntryChange] = []
        for affected in self._affected_by(record):
            new = self._rebuilt(old := self.entries[affected.record.id])
            if (old.withheld, old.barred_keys) != (new.withheld, new.barred_keys):
                changes += self._replace(old, new)
        return changes

    def _affected_by(self, record: ApprovalRecord | ApprovalRequirement) -> list[Entry]:
        if isinstance(record, ApprovalRequirement):
            return [entry for entry in self.entries.values() if record.id in (EVERY_NAMESPACE, entry.record.namespace)]
        key = skill_key(record.skill)
        ids: Iterable[str] = (
            self.entries if key == EVERY_SKILL else {*self.offers.get(key, ()), *self._barred.get(key, ())}
        )
        entries = map(self.entries.__getitem__, ids)
        return [
            entry
            for entry in entries
            if (entry.record.namespace, entry.record.owner) == (record.namespace, record.owner)
        ]
