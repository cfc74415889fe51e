"""Every record, in memory. Only the follower changes it, and whatever is derived from it subscribes to it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from registry.directory.feed import Feed, Step
from registry.domain.entry import Entry
from registry.domain.records import AgentRecord, CardRecord, LogEntry, Record
from registry.protocol.schemas import Skill
from registry.store.changelog import Snapshot, card_digests

T = TypeVar("T")
R = TypeVar("R", bound=Record)
Listener = Callable[[T | None, T | None], None]  # takes a thing before and after its change


class Directory:
    def __init__(self, backlog: int) -> None:
        self.feed = Feed(backlog)
        self.stale = True
        self.entries: dict[str, Entry] = {}
        self.by_url_key: dict[str, Entry] = {}
        self.offers: dict[str, dict[str, Skill]] = {}  # skill key → agent id → that agent's skill
        self.agents_of: Counter[str] = Counter()
        self.leases_of: Counter[str] = Counter()
        self._records: defaultdict[type[Record], dict[str, Any]] = defaultdict(dict)
        self._listeners: list[Listener[Entry]] = []
        self._record_listeners: defaultdict[type[Record], list[Listener[Any]]] = defaultdict(list)

    def records(self, record_type: type[R]) -> Mapping[str, R]:
        """By id, and always current. Agents are in `entries` instead."""
        return self._records[record_type]

    def subscribe(self, listener: Listener[Entry]) -> None:
        """Hear of each agent's change. Those already here come as new."""
        self._listeners.append(listener)
        for entry in self.entries.values():
            listener(None, entry)

    def subscribe_to(self, record_type: type[R], listener: Listener[R]) -> None:
        """As `subscribe`, for another type of record."""
        self._record_listeners[record_type].append(listener)
        for record in self._records[record_type].values():
            listener(None, record)

    def apply(self, change: LogEntry, cards: Mapping[str, CardRecord]) -> None:
        """`cards` holds the card that the change brings in, if it does."""
        record = change.after or change.before
        before = after = None
        if isinstance(record, AgentRecord):
            before = self.entries.get(record.id)
            after = self._entry(record, cards) if change.after else None
            self._swap(before, after)
        elif record:
            self._put(type(record), record.id, change.after)
        self.feed.add(Step(change.previous, change.position, before, after))

    def load(self, snapshot: Snapshot) -> None:
        stored = {(type(record), record.id): record for record in snapshot.records}
        for key in [(record_type, id) for record_type, by_id in self._records.items() for id in by_id]:
            if key not in stored:
                self._put(*key, None)
        for entry in list(self.entries.values()):
            if (AgentRecord, entry.record.id) not in stored:
                self._swap(entry, None)
        for key, record in stored.items():
            if not isinstance(record, AgentRecord):
                self._put(*key, record)
            elif not (before := self.entries.get(record.id)) or before.record != record:
                self._swap(before, self._entry(record, snapshot.cards))

        # Watchers may resume from before the snapshot, as far back as the cards are still stored.
        self.feed.restart(snapshot.position)
        for change in snapshot.recent:
            if card_digests([change]) <= snapshot.cards.keys():
                sides = (change.before, change.after)
                entries = (self._entry(it, snapshot.cards) if isinstance(it, AgentRecord) else None for it in sides)
                self.feed.add(Step(change.previous, change.position, *entries))
            else:
                self.feed.restart(change.position)

    def _entry(self, record: AgentRecord, cards: Mapping[str, CardRecord]) -> Entry:
        digest, known = record.card_digest, self.entries.get(record.id)
        if digest and known and known.card and known.record.card_digest == digest:
            return Entry.of(record, CardRecord(digest, known.card, known.card_problems))
        # A card that is no longer stored has been replaced by a change that is still to come.
        return Entry.of(record, cards.get(digest or ""))

    def _swap(self, before: Entry | None, after: Entry | None) -> None:
        if before:
            self._count(before.record, -1)
            del self.entries[before.record.id], self.by_url_key[before.record.url_key]
        if after:
            self._count(after.record, 1)
            self.entries[after.record.id] = self.by_url_key[after.record.url_key] = after
        if not (before and after and before.skills is after.skills):
            self._swap_offers(before, after)
        for listener in self._listeners:
            listener(before, after)

    def _swap_offers(self, before: Entry | None, after: Entry | None) -> None:
        if before:
            for key in before.skills_by_key():
                del self.offers[key][before.record.id]
                if not self.offers[key]:
                    del self.offers[key]
        if after:
            for key, skill in after.skills_by_key().items():
                self.offers.setdefault(key, {})[after.record.id] = skill

    def _count(self, record: AgentRecord, sign: int) -> None:
        self.agents_of[record.owner] += sign
        self.leases_of[record.owner] += sign * record.leases

    def _put(self, record_type: type[Record], id: str, after: Record | None) -> None:
        before = self._records[record_type].pop(id, None)
        if after:
            self._records[record_type][id] = after
        if before != after:
            for listener in self._record_listeners[record_type]:
                listener(before, after)
