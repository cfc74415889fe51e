"""Finds twins: one owner's registrations of the same process, by IP address and by name. They count as one.

Two names for one address are not twins, since an ingress at that address may send each name to a different replica.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import replace
from yarl import URL

from registry.directory.feed import EntryChange
from registry.domain.address_policy import literal_address
from registry.domain.entry import Entry
from registry.domain.records import AgentRecord
from registry.domain.urls import url_key


class Twins:
    def __init__(self, entries: Mapping[str, Entry], by_url_key: Mapping[str, Entry]) -> None:
        self._entries, self._by_url_key = entries, by_url_key
        # The ids of agents whose URL is an alias for an IP address. The key is the `url_key` of the same URL with that
        # address as its host, and whether the alias is a name that an ingress could route by.
        self._aliases: dict[tuple[str, bool], set[str]] = {}

    def follow(self, change: EntryChange, without_twins: Callable[[Entry], Entry]) -> Iterator[tuple[Entry, Entry]]:
        """Record a change, and yield each entry that must change with it, before and after.

        `without_twins` rebuilds an entry as if it had no twin.
        """
        before, after = change
        had_aliases = bool(self._aliases)
        if before and (place := _place(before.record)) in self._aliases:
            self._aliases[place].discard(before.record.id)
            if not self._aliases[place]:
                del self._aliases[place]
        if after and (place := _place(after.record))[0] != after.record.url_key:
            self._aliases.setdefault(place, set()).add(after.record.id)
        if not (had_aliases or self._aliases):
            return
        for key, is_named in {_place(entry.record) for entry in change if entry}:
            if not is_named or key in self._by_url_key or (key, False) in self._aliases:
                yield from self._count_once(key, without_twins)

    def _count_once(self, key: str, without_twins: Callable[[Entry], Entry]) -> Iterator[tuple[Entry, Entry]]:
        ids = [*self._aliases.get((key, True), ()), *self._aliases.get((key, False), ())]
        if (at_the_address := self._by_url_key.get(key)) and _place(at_the_address.record)[0] == key:
            ids.append(at_the_address.record.id)
        wanted = {id: without_twins(self._entries[id]) for id in ids}
        answering = defaultdict(list)
        for entry in wanted.values():
            if entry.card and entry.condition in ("live", "degraded", "draining"):
                answering[entry.record.owner, entry.card.name].append(entry)
        for twins in answering.values():
            if not all(_is_named(URL(twin.record.url)) for twin in twins):
                # A draining twin sorts first, so that draining either one takes the process out of service.
                first = min(twins, key=lambda twin: (twin.status == "live", twin.order))
                reason = f"It is the same process as the agent {first.record.id}, which counts for both. Remove one."
                for twin in twins:
                    if twin is not first and twin.status == "live":
                        wanted[twin.record.id] = replace(twin, status="draining", condition="draining", reason=reason)
        for id, entry in wanted.items():
            if (entry.condition, entry.reason) != (self._entries[id].condition, self._entries[id].reason):
                yield self._entries[id], entry


def _place(agent: AgentRecord) -> tuple[str, bool]:
    if not (agent.holding and agent.holding.url_address):
        return agent.url_key, False
    url = URL(agent.url, encoded=True)
    return url_key(agent.namespace, url.with_host(agent.holding.url_address.strip("[]"))), _is_named(url)


def _is_named(url: URL) -> bool:
    host = (url.raw_host or "").removesuffix(".")
    return host != "localhost" and not literal_address(host)
