"""Resolves from the cache, and keeps the cache current by following the watch stream."""

import asyncio
from collections import deque
from collections.abc import Collection
from contextlib import aclosing, suppress
from time import monotonic
from typing import NamedTuple

import msgspec

from registry.client.background import Tasks, backoff
from registry.client.cache import UNWATCHED_SECONDS, Answer, Cache, Match, Query, skills_of
from registry.client.ejections import Ejections
from registry.client.link import SILENT_SECONDS, Change, Link, is_passing, log
from registry.client.wire import Request, decode, lookup, path_of
from registry.protocol.choice import WeightedPool
from registry.protocol.errors import NoLiveAgent, NoMatch, NotFound, RegistryError, RevisionGone, UnknownSkill
from registry.protocol.schemas import KeepAlive

MOST_REPLICAS = 500
PATIENCE_SECONDS = 1.0  # how long a caller waits for the registry when there is an older answer to give


class _Resolution(msgspec.Struct):
    matches: list[Match]
    revision: str
    stale: bool


class Offer(NamedTuple):
    """The agents that fit a query; at least one."""

    pool: WeightedPool[Match]
    stale: bool


class Resolver:
    """`cached`, `choose` and `order` may be called from any thread; the rest runs on the background loop."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._cache = Cache()
        self._ejections = Ejections()
        self._tasks = Tasks()
        self._reports = Tasks()
        self._fetches: dict[Query, asyncio.Task[Offer | RegistryError]] = {}
        self._following = False
        self._position: str | None = None
        self._recent: deque[tuple[float, Change]] = deque(maxlen=1000)
        self._changes = asyncio.Event()
        self._registry_is_stale = False
        self._found_away_at: float | None = None

    async def close(self) -> None:
        await self._reports.stop(grace=1.0)
        await self._tasks.stop()
        self._cache = Cache()

    def cached(self, query: Query) -> Offer | None:
        """The answer, if it is known to be current."""
        now = monotonic()
        answer = self._cache.answers.get(query)
        # The stream opens when a query is first repeated, so a script that asks once never pays for it.
        if answer is None or not self._following or not self._cache.is_current(answer, now):
            return None
        answer.used_at = now
        pool = answer.pool
        stale = self._registry_is_stale if now < self._cache.watched_until else answer.stale
        return Offer(pool, stale) if pool.items else None

    def choose(self, offer: Offer) -> Match:
        match = self._ejections.choose(offer.pool, now=monotonic())
        return msgspec.structs.replace(match, stale=True) if offer.stale else match

    def order(self, offer: Offer) -> list[Match]:
        matches = self._ejections.order(offer.pool, now=monotonic())
        return [msgspec.structs.replace(match, stale=True) for match in matches] if offer.stale else matches

    async def offer(self, query: Query, wait: float = 0.0) -> Offer:
        deadline, pauses = monotonic() + wait, backoff(0.05, 0.5)
        while True:
            try:
                return await self._offer(query)
            except RegistryError as error:
                may_come = isinstance(error, (UnknownSkill, NoLiveAgent, NoMatch)) or is_passing(error)
                if not may_come or (left := deadline - monotonic()) <= 0:
                    raise
                await asyncio.sleep(min(error.retry_after or next(pauses), left))

    async def another(self, query: Query, tried: Collection[str]) -> Match | None:
        """An agent that has not been tried. If the cache has none, the registry may know of a newer one."""
        for _ in range(2):
            with suppress(RegistryError):
                for match in self.order(await self._offer(query)):
                    if match.agent_id not in tried:
                        return match
            if answer := self._cache.answers.get(query):
                answer.changed = True
        return None

    async def may_stream(self, match: Match) -> bool:
        """False if the agent's card does not offer streaming. Some agents answer an attempt with a bare 500."""
        query = (("skill", match.skill.id), ("namespace", (match.namespace,)), ("capability", "streaming"))
        try:
            offer = await asyncio.wait_for(self._offer(query), 2 * PATIENCE_SECONDS)
        except (RegistryError, asyncio.TimeoutError) as error:
            return not isinstance(error, NotFound)
        return any(other.agent_id == match.agent_id for other in offer.pool.items)

    def succeeded(self, match: Match) -> None:
        self._ejections.pardon(match.agent_id)

    def failed(self, match: Match) -> None:
        """Avoid the agent for a while, and ask the registry to check it."""
        if self._ejections.eject(match.agent_id, now=monotonic()):
            self._reports.start(self._report(match.agent_id))

    async def _report(self, agent_id: str) -> None:
        with suppress(RegistryError):
            await self._link.send(Request("POST", path_of("agents", agent_id, "suspect")))

    async def _offer(self, query: Query) -> Offer:
        known = self._cache.answers.get(query)
        if known and not self._following:
            self._following = True
            self._position = next(iter(self._cache.answers.values())).revision
            self._tasks.start(self._follow())
            self._tasks.start(self._refresh_changed())
        if offer := self.cached(query):
            return offer
        if known and known.pool.items:
            known.used_at = monotonic()
            outcome = await self._fetch_briefly(query)
            if not outcome and known.pool.items:
                return Offer(known.pool, stale=True)
        else:
            outcome = None
        outcome = outcome or await asyncio.shield(self._fetch(query))
        if isinstance(outcome, RegistryError):
            raise outcome
        return outcome

    async def _fetch_briefly(self, query: Query) -> Offer | RegistryError | None:
        """The registry's word, or None if it is away. Once it is known to be, nobody waits for it."""
        if self._found_away_at is not None:
            if monotonic() - self._found_away_at > UNWATCHED_SECONDS:
                self._found_away_at = monotonic()
                self._fetch(query)
            return None
        fetch = self._fetch(query)
        await asyncio.wait([fetch], timeout=PATIENCE_SECONDS)
        outcome = fetch.result() if fetch.done() else None
        if outcome is None or (isinstance(outcome, RegistryError) and is_passing(outcome)):
            if self._found_away_at is None:
                log.warning("Using the last known agents. %s", outcome or "The registry is slow to answer.")
            self._found_away_at = monotonic()
            return None
        return outcome

    def _fetch(self, query: Query) -> asyncio.Task[Offer | RegistryError]:
        """One request, however many callers wait for it. All may have left by its end, so an error is a result."""
        if query not in self._fetches:
            self._fetches[query] = self._tasks.start(self._ask(query))
        return self._fetches[query]

    async def _ask(self, query: Query) -> Offer | RegistryError:
        asked_at = monotonic()
        try:
            response = await self._link.send(lookup("/v1/resolve", {**dict(query), "limit": MOST_REPLICAS}, timeout=5))
            resolution = decode(response, _Resolution)
        except RegistryError as error:
            if not is_passing(error):
                self._found_away_at = None
                self._cache.answers.pop(query, None)
            return error
        finally:
            del self._fetches[query]
        self._found_away_at = None
        answer = Answer(query, resolution.matches, resolution.revision, stale=resolution.stale, now=monotonic())
        offer = Offer(answer.pool, answer.stale)
        self._catch_up(answer, asked_at)
        self._cache.store(query, answer)
        return Offer(answer.pool, answer.stale) if answer.pool.items else offer

    def _catch_up(self, answer: Answer, asked_at: float) -> None:
        """Apply what the stream told before the answer came: it was on its way, or its node lags behind."""
        if answer.revision == self._position:
            return
        for heard_at, change in reversed(self._recent):
            if change.revision == answer.revision or heard_at < asked_at - UNWATCHED_SECONDS:
                break
            answer.apply(change, skills_of(change))
        if answer.changed:
            self._changes.set()

    async def _refresh_changed(self) -> None:
        """Fetch changed answers before they are needed, as the registry may be away by then."""
        while True:
            await self._changes.wait()
            self._changes.clear()
            for query, answer in list(self._cache.answers.items()):
                if answer.changed and self._cache.answers.get(query) is answer:
                    await self._fetch(query)
            await asyncio.sleep(0.1)

    async def _follow(self) -> None:
        pauses = backoff(0.1, 2.0)
        while True:
            try:
                async with aclosing(self._link.events(self._position, {})) as events:
                    async for event in events:
                        self._hear(event)
                        pauses = backoff(0.1, 2.0)
            except RegistryError as error:
                log.debug("The cache is not being watched. %s", error)
                self._cache.lose_stream()
                if isinstance(error, RevisionGone):
                    self._position = None
                await asyncio.sleep(error.retry_after or next(pauses))

    def _hear(self, event: Change | KeepAlive) -> None:
        now = monotonic()
        if self._position is None:
            self._cache.lose_history()
        self._position = event.revision
        if isinstance(event, KeepAlive):
            self._registry_is_stale = event.stale
        else:
            self._recent.append((now, event))
            self._cache.apply(event)
            if event.agent.status != "live":
                self._ejections.pardon(event.agent.id)  # it starts afresh when the registry finds it live again
        # The first keep-alive ends the backlog. From then on, any event shows that the stream is current.
        if isinstance(event, KeepAlive) or self._cache.watched_until:
            if not self._cache.watched_until:
                self._found_away_at = None
            self._cache.watched_until = now + SILENT_SECONDS
        self._changes.set()
