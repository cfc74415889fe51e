"""Follows a catalog: registers the agents that it lists for its owner, and removes them when it drops them."""

import asyncio
from contextlib import suppress
from functools import partial

from msgspec.structs import replace
from yarl import URL

from registry.cards import parse_card
from registry.crawler.ard import Listed, read_catalog
from registry.crawler.inspection import Findings
from registry.domain import call_settings, lifecycle, registration
from registry.domain.address_policy import Reach
from registry.domain.records import MOST_HOPS, AgentRecord, AgentState, Clock, KeptDrain, Verdict, handed_over
from registry.domain.urls import url_key
from registry.fairness import OwnerSemaphore
from registry.outbound.client import HttpReply, OutboundClient, OutboundError
from registry.protocol.schemas import Problem
from registry.store.catalogs import count_agents_of, kept_drains, listed_by, taken_url_keys
from registry.store.database import Database
from registry.store.schedule import Claim
from registry.store.writer import Write, Writer

# Even an unchanged catalog is read again this often, since a URL or room under the owner's limit may have come free.
_REREAD_SECONDS = 300
_LONGEST_QUEUE = 2.0


class CatalogChecker:
    def __init__(self, database: Database, writer: Writer, clock: Clock) -> None:
        self._database, self._writer, self._clock = database, writer, clock
        self._settings = database.settings
        self._slots = asyncio.Semaphore(4)  # a catalog may be large
        self._shares = OwnerSemaphore(2)  # of those slots

    async def check(self, outbound: OutboundClient, claim: Claim) -> Findings | None:
        """Read a catalog, or return None if too many are waiting.

        An unreadable catalog keeps its agents, whose own probes decide their status.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_QUEUE) as queue, self._shares.slot(claim.agent.owner), self._slots:
                queue.reschedule(None)
                return await self._read(outbound, claim)
        return None  # skip this check, as a long queue would tie up the whole crawler

    async def _read(self, outbound: OutboundClient, claim: Claim) -> Findings:
        source, last = claim.agent, claim.agent.verdict
        reread = last.outcome != "live" or claim.needs_full_check(self._clock(), _REREAD_SECONDS)
        headers = {"If-None-Match": claim.check.etag} if claim.check.etag and not reread else None
        try:
            url, limit = URL(source.url, encoded=True), self._settings.max_catalog_bytes
            reply = await outbound.fetch(url, source.reach, headers=headers, max_bytes=limit)
        except OutboundError as fault:
            return _unread(f"The catalog {source.url} {fault}.")
        if reply.status == 304 and headers:
            return Findings(last)
        if reply.status != 200:
            advice = (
                "To follow a registry, give it a `credential`, or start that one with --public-reads."
                if reply.status == 401
                else "Check the URL."
            )
            return _unread(f"The catalog {source.url} answered {reply.status}. {advice}")
        entries = await asyncio.to_thread(read_catalog, reply.body, reply.url, self._settings)
        if entries is None:
            is_a_card = (await asyncio.to_thread(parse_card, reply.body, self._settings)).card is not None
            reason = f"{source.url} is no ARD catalog: that is JSON with a list of `entries`."
            return Findings(Verdict("down", reason), other_kind="agent" if is_a_card else None)
        return Findings(await self._take(source, entries, reply), source=source.url, etag=reply.etag)

    async def _take(self, source: AgentRecord, entries: list[Listed | None], reply: HttpReply) -> Verdict:
        wanted: dict[str, Listed] = {}
        for entry in sorted(filter(None, entries), key=lambda entry: entry.hops):
            if source.hops + entry.hops <= MOST_HOPS:
                wanted.setdefault(url_key(source.namespace, entry.url), entry)
        ours = {agent.url_key: agent for agent in await listed_by(self._database, source.id)}
        dropped = ours.keys() - wanted.keys()
        # A URL that is registered already stays as it is, which also ends a loop of catalogs.
        taken = await taken_url_keys(self._database, wanted.keys() - ours.keys())
        new = [key for key in wanted if key not in ours and key not in taken]
        room = self._settings.max_agents_per_owner - await count_agents_of(self._database, source.owner) + len(dropped)
        new, left_out = new[: max(room, 0)], new[max(room, 0) :]

        reach = Reach.PUBLIC if reply.public else source.reach
        actor, drains = f"catalog {source.id}", await kept_drains(self._database, source.owner)
        writes = [Write(key, actor, "remove", partial(_drop, source), owner=source.owner) for key in dropped]
        for key in [*new, *ours.keys() & wanted.keys()]:
            listed = wanted[key]
            if key not in ours or _as_listed(ours[key], source, listed, reach) != ours[key]:
                put = partial(self._put, source, listed, reach, drains.get(key))
                writes.append(Write(key, actor, "register", put, listed.card, source.owner))
        await asyncio.gather(*map(self._writer.write, writes))

        problems = []
        if unusable := entries.count(None):
            message = f"{unusable} of its entries have no usable `url` or `data`. Give each an http(s) URL or a card."
            problems.append(Problem("warning", "catalog_entry_unusable", "entries", message))
        if left_out:
            message = f"{len(left_out):,} of its agents are past the owner's limit. Raise --max-agents-per-owner."
            problems.append(Problem("warning", "limit_reached", "entries", message))
        reason = f"It is a catalog of {len(wanted):,} agents, which the registry follows."
        return Verdict("live", reason, problems=tuple(problems))

    def _put(
        self, source: AgentRecord, listed: Listed, reach: Reach, drain: KeptDrain | None, state: AgentState | None
    ) -> AgentState:
        if state is None:
            now = self._database.clock.date(self._clock()).timestamp()
            state = lifecycle.new_agent(source.namespace, listed.url, source.owner, now)
            state = registration.with_kept_drain(state, drain)
            state = replace(state, agent=replace(state.agent, source_id=source.id, labels=source.labels))
        if state.agent.source_id != source.id:
            return state
        return lifecycle.recheck(replace(state, agent=_as_listed(state.agent, source, listed, reach)))


def _as_listed(agent: AgentRecord, source: AgentRecord, listed: Listed, reach: Reach) -> AgentRecord:
    sent = listed.card.record.digest if listed.card else None
    agent = call_settings.with_callers_of_catalog(handed_over(agent, source.owner), source)
    return replace(agent, reach=reach, hops=source.hops + listed.hops, sent_card_digest=sent)


def _drop(source: AgentRecord, state: AgentState | None) -> AgentState | None:
    return None if state and state.agent.source_id == source.id else state


def _unread(reason: str) -> Findings:
    return Findings(Verdict("down", reason))
