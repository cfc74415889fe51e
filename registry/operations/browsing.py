"""Reading agents, their cards and their history."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace
from sortedcontainers import SortedDict
from yarl import URL

from registry.cards import candidates, to_a2a
from registry.directory.follower import Follower
from registry.directory.indexes import AgentsBySkill, AgentsByTag, Partition, RoutableByAge, RoutableByName
from registry.directory.listing import Listing
from registry.domain import call_settings, sampling
from registry.domain.entry import Entry
from registry.domain.filters import Filters, select
from registry.domain.permissions import Caller
from registry.domain.records import NEVER, AgentRecord
from registry.domain.urls import url_key
from registry.operations.paging import from_cursor, page_of, to_cursor
from registry.protocol.errors import NotFound, RegistryUnavailable
from registry.protocol.samples import SampleReport
from registry.protocol.schemas import Agent, AgentPage, HistoryEntry, Page, SkillSummary, Status, TagSummary
from registry.store.cards import published_bytes
from registry.store.database import Database
from registry.store.history import CardVersion, read_card_versions, read_history
from registry.store.proofs import read_proofs
from registry.store.samples import read_sample_states

_NO_FILTERS = Filters()


class PastCard(NamedTuple):
    versions: list[CardVersion]  # all that are on record, oldest first
    version: CardVersion
    published: bytes
    published_before: bytes | None


class Browsing:
    def __init__(self, database: Database, follower: Follower, listing: Listing) -> None:
        self._database, self._directory, self._follower = database, follower.directory, follower
        self._listing = listing

    async def entry(self, caller: Caller, agent_id: str) -> Entry:
        """Return the agent's entry. Raise NotFound alike if it does not exist and if the caller may not see it."""
        if entry := await self._follower.find(lambda: self.peek(caller, agent_id)):
            return entry
        raise NotFound(f"No agent has the id {agent_id[:100]!r}. List the agents to find it.", code="unknown_agent")

    def peek(self, caller: Caller, agent_id: str) -> Entry | None:
        """Return the entry if the caller may see it. Unlike `entry`, this never waits for the change log."""
        return _if_visible(caller, self._directory.entries.get(agent_id))

    def at_url(self, caller: Caller, url: URL, namespace: str | None = None) -> Entry | None:
        """Return the agent that is registered at this URL in a namespace, which by default is the caller's own."""
        return _if_visible(caller, self._directory.by_url_key.get(url_key(namespace or caller.home, url)))

    async def get(self, caller: Caller, agent_id: str) -> Agent:
        return await self.in_full(caller, await self.entry(caller, agent_id))

    async def in_full(self, caller: Caller, entry: Entry) -> Agent:
        """Return everything that the caller may see of the agent, including what only the database holds."""
        agent = self.disclose(caller, (await self.with_check_times(caller, [entry]))[0])
        if entry.record.samples and _is_owner_or_admin(caller, entry) and not self._follower.database_is_away:
            with suppress(RegistryUnavailable):
                async with self._database.turn(caller.owner):
                    return replace(agent, sample_results=await self._sample_results(entry.record))
        return agent

    def disclose(self, caller: Caller, agent: Agent) -> Agent:
        """Add the agent's private settings and withheld skills, if the caller is its owner or an admin."""
        entry = self.peek(caller, agent.id)
        if not entry:
            return agent
        agent = _with_private_settings(caller, entry, agent)
        if (entry.withheld or entry.record.is_contested) and _is_owner_or_admin(caller, entry):
            return replace(agent, withheld=entry.withheld, reason=entry.reason_for_owner)
        return agent

    async def agents(
        self,
        caller: Caller,
        filters: Filters = _NO_FILTERS,
        *,
        statuses: Collection[Status] = (),
        limit: int = 100,
        cursor: str | None = None,
    ) -> AgentPage:
        entries, total = self._listing.page(select(caller, filters), statuses, from_cursor(cursor), limit + 1)
        next_cursor = to_cursor(entries[limit - 1].order) if len(entries) > limit else None
        revision = self._directory.feed.revision
        stale = self._directory.stale or any(entry.record.stale for entry in entries[:limit])
        public = zip(entries, await self.with_check_times(caller, entries[:limit]), strict=False)
        agents = [_with_private_settings(caller, entry, agent) for entry, agent in public]
        return AgentPage(agents, total, next_cursor, revision, stale)

    def counts(self, caller: Caller, filters: Filters = _NO_FILTERS) -> Counter[Partition]:
        return self._listing.counts(select(caller, filters))

    def entries(self, caller: Caller, filters: Filters, statuses: Collection[Status] = ()) -> Iterator[Entry]:
        """Return the matching entries, in no particular order."""
        return self._listing.all(select(caller, filters), statuses)

    def routable(self, caller: Caller, *, by_name: bool = False) -> SortedDict:
        """Return the agents that may be handed out, oldest first or by name. The keys can be used as cursors."""
        return self._listing.index(RoutableByName if by_name else RoutableByAge, select(caller, _NO_FILTERS)).entries

    def skills(
        self, caller: Caller, filters: Filters = _NO_FILTERS, *, limit: int = 100, cursor: str | None = None
    ) -> Page[SkillSummary]:
        page = page_of(self._listing.index(AgentsBySkill, select(caller, filters)).groups, limit, cursor)
        items = [
            SkillSummary(group.example.id, group.example.name, group.example.description, *group.counts)
            for group in page.items
        ]
        return Page(items, page.total, page.next_cursor)

    def tags(
        self, caller: Caller, filters: Filters = _NO_FILTERS, *, limit: int = 100, cursor: str | None = None
    ) -> Page[TagSummary]:
        page = page_of(self._listing.index(AgentsByTag, select(caller, filters)).groups, limit, cursor)
        return Page([TagSummary(group.example, *group.counts) for group in page.items], page.total, page.next_cursor)

    async def card(self, caller: Caller, agent_id: str) -> dict[str, Any]:
        return served_card(await self.entry(caller, agent_id))

    async def published_card(self, caller: Caller, agent_id: str) -> bytes:
        entry = await self._entry_with_visible_card(caller, agent_id)
        async with self._database.turn(caller.owner):
            if data := await published_bytes(self._database, entry.record.card_digest or ""):
                return data
        raise _no_card(entry)

    async def card_at(self, caller: Caller, agent_id: str, at: datetime | None) -> PastCard:
        """Return the card that the agent had at a given time, or its current card if `at` is None."""
        entry = await self._entry_with_visible_card(caller, agent_id)
        async with self._database.turn(caller.owner):
            versions = await read_card_versions(self._database, entry.record.id)
        if not (until_then := [version for version in versions if at is None or version.at <= at]):
            raise NotFound("No card of this agent is on record for that time.", code="no_card")
        async with self._database.turn(caller.owner):
            *before, published = [await published_bytes(self._database, card.digest) for card in until_then[-2:]]
        return PastCard(versions, until_then[-1], published or b"{}", before[0] if before else None)

    async def history(
        self, caller: Caller, agent_id: str, *, limit: int = 100, cursor: str | None = None
    ) -> Page[HistoryEntry]:
        """List the agent's history, newest first."""
        entry = await self.entry(caller, agent_id)
        async with self._database.turn(caller.owner):
            entries = await read_history(self._database, entry.record.id)
        if entry.withheld and not _is_owner_or_admin(caller, entry):  # a card's versions name its skills
            entries = [(revision, item) for revision, item in entries if item.kind != "card"]
        keyed = SortedDict({f"{2**63 - revision:019}{item.kind}": item for revision, item in entries})
        return page_of(keyed, limit, cursor)

    async def with_check_times(self, caller: Caller, entries: Sequence[Entry]) -> list[Agent]:
        """Return the agents with the times of their last checks.

        A check that finds nothing new is not in the change log, so its time must be read from the database.
        """
        proofs = {}
        if entries and not self._follower.database_is_away:
            with suppress(RegistryUnavailable):
                async with self._database.turn(caller.owner):
                    proofs = await read_proofs(self._database, [entry.record.id for entry in entries])
        agents = []
        for entry in entries:
            checked_at, proved_by, proved_at = proofs.get(entry.record.id, (None, None, None))
            agent = entry.to_agent(self._date(checked_at))
            agents.append(replace(agent, proved_by=proved_by, proved_at=self._date(proved_at)))
        return agents

    async def _entry_with_visible_card(self, caller: Caller, agent_id: str) -> Entry:
        entry = await self.entry(caller, agent_id)
        if entry.withheld and not _is_owner_or_admin(caller, entry):
            raise NotFound("Only this agent's owner and admins see its card as it was published.", code="no_card")
        return entry

    async def _sample_results(self, agent: AgentRecord) -> tuple[SampleReport, ...]:
        states, reports = await read_sample_states(self._database, [agent.id]), []
        for sample_id, sample in sampling.samples_by_id(agent).items():
            state = states.get(sample_id)
            next_at = state.due_at if state and not state.claim and state.due_at != NEVER else None
            reports.append(SampleReport.of(sample, state.result if state else None, self._date(next_at)))
        return tuple(reports)

    def _date(self, moment: float | None) -> datetime | None:
        return self._database.clock.date(moment) if moment else None


def served_card(entry: Entry) -> dict[str, Any]:
    """Return the agent's card in A2A 1.0 form, with the interfaces that answered their probes."""
    if not entry.card:
        raise _no_card(entry)
    record = entry.record
    interfaces = record.verdict.endpoints or [
        endpoint
        for interface in entry.card.interfaces
        for endpoint in candidates(interface, record.served_from, pin_origin=record.pin_origin)[:1]
    ]
    return to_a2a(entry.card, interfaces)


def _if_visible(caller: Caller, entry: Entry | None) -> Entry | None:
    return entry if entry and caller.can_read(entry.record.namespace) else None


def _is_owner_or_admin(caller: Caller, entry: Entry) -> bool:
    return caller.role == "admin" or caller.owner == entry.record.owner


def _with_private_settings(caller: Caller, entry: Entry, agent: Agent) -> Agent:
    if not _is_owner_or_admin(caller, entry):
        return agent
    return replace(
        agent, contested=entry.record.is_contested, **call_settings.shown(entry.record, call_settings.PRIVATE)
    )


def _no_card(entry: Entry) -> NotFound:
    return NotFound(f"No card of this agent is known. {entry.reason}", code="no_card")
