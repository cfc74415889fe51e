"""Every agent and token, with the indexes that reads need. Only the follower changes it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from sortedcontainers import SortedDict

from registry.directory.feed import Feed, Step
from registry.domain.entry import Entry
from registry.domain.records import AgentRecord, CardRecord, LogEntry, TokenRecord
from registry.protocol.schemas import Skill, Status
from registry.store.changelog import Snapshot, card_digests

Listener = Callable[[Entry | None, Entry | None], None]


class Directory:
    def __init__(self, backlog: int) -> None:
        self.feed = Feed(backlog)
        self.stale = True
        self.entries: dict[str, Entry] = {}
        self.by_address: dict[str, str] = {}
        # Skill key → agent id → that agent's skill.
        self.offers: dict[str, dict[str, Skill]] = {}
        # Namespace and status → entries, by their order.
        self.shelves: defaultdict[tuple[str, Status], SortedDict] = defaultdict(SortedDict)
        self.agents_of: Counter[str] = Counter()
        self.leases_of: Counter[str] = Counter()
        self.tokens: dict[str, TokenRecord] = {}  # by id
        self.tokens_by_digest: dict[str, TokenRecord] = {}
        self.token_listeners: list[Callable[[TokenRecord], None]] = []
        self._listeners: list[Listener] = []

    def subscribe(self, listener: Listener) -> None:
        """Hear of each agent's change, with its entry before and after. Those already here come as new."""
        self._listeners.append(listener)
        for entry in self.entries.values():
            listener(None, entry)

    def apply(self, change: LogEntry, cards: Mapping[str, CardRecord]) -> None:
        """`cards` holds the card that the change brings in, if it does."""
        record = change.record
        before = after = None
        if isinstance(record, TokenRecord):
            self._put_token(record, present=change.after is not None)
        else:
            before = self.entries.get(record.id)
            after = self._entry(record, cards) if change.after else None
            self._swap(before, after)
        self.feed.add(Step(change.previous, change.position, before, after))

    def load(self, snapshot: Snapshot) -> None:
        for id in self.entries.keys() - {record.id for record in snapshot.agents}:
            self._swap(self.entries[id], None)
        for record in snapshot.agents:
            before = self.entries.get(record.id)
            if not before or before.record != record:
                self._swap(before, self._entry(record, snapshot.cards))
        for id in self.tokens.keys() - {token.id for token in snapshot.tokens}:
            self._put_token(self.tokens[id], present=False)
        for token in snapshot.tokens:
            self._put_token(token, present=True)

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
        same_card = before and after and before.card is after.card
        if before:
            self._count(before.record, -1)
            del self.entries[before.record.id], self.by_address[before.record.address]
            del self.shelves[before.record.namespace, before.status][before.order]
            for key in () if same_card else before.skills_by_key():
                del self.offers[key][before.record.id]
                if not self.offers[key]:
                    del self.offers[key]
        if after:
            self._count(after.record, 1)
            self.entries[after.record.id], self.by_address[after.record.address] = after, after.record.id
            self.shelves[after.record.namespace, after.status][after.order] = after
            for key, skill in () if same_card else after.skills_by_key().items():
                self.offers.setdefault(key, {})[after.record.id] = skill
        for listener in self._listeners:
            listener(before, after)

    def _count(self, record: AgentRecord, sign: int) -> None:
        self.agents_of[record.owner] += sign
        self.leases_of[record.owner] += sign * record.leases

    def _put_token(self, token: TokenRecord, *, present: bool) -> None:
        if present:
            self.tokens[token.id] = self.tokens_by_digest[token.digest] = token
        else:
            del self.tokens[token.id], self.tokens_by_digest[token.digest]
        for listener in self.token_listeners:
            listener(token)
