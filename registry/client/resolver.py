"""Resolves from the cache, and keeps the cache current by following the watch stream."""

import asyncio
from collections import deque
from collections.abc import Collection
from contextlib import aclosing, suppress
from time import monotonic
from typing import NamedTuple

import msgspec

from registry.calling.timing import backoff
from registry.client.background import Tasks
from registry.client.cache import UNWATCHED_SECONDS, Cache, CachedResolution, Match, ResolveKey, skills_of
from registry.client.exchange import ApiRequest, decode, lookup, path_of
from registry.client.link import SILENT_SECONDS, Change, Link, is_transient, log
from registry.client.reports import Reporter
from registry.protocol.balancer import Balancer, FinishedCall
from registry.protocol.choice import WeightedPool
from registry.protocol.errors import NoLiveAgent, NoMatch, RegistryError, RevisionGone, UnknownSkill
from registry.protocol.schemas import KeepAlive

MOST_REPLICAS = 500
PATIENCE_SECONDS = 1.0  # how long a caller waits for the registry when an older answer is cached


class _Resolution(msgspec.Struct):
    matches: list[Match]
    revision: str
    stale: bool
    confidence: float | None = None
    why: str | None = None
    call_namespaces: tuple[str, ...] = ()


class ReplicaSet(NamedTuple):
    """The agents that fit a query. There is at least one."""

    pool: WeightedPool[Match]
    stale: bool
    is_cached: bool = False  # if so, the registry has not counted this resolve


class CachingResolver:
    """`cached`, `choose` and `order` may be called from any thread; the rest runs on the background loop."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._cache = Cache()
        self.balancer = Balancer()
        self._tasks = Tasks()
        self._suspicions = Tasks()
        self.reporter = Reporter(link)
        self._fetches: dict[ResolveKey, asyncio.Task[ReplicaSet | RegistryError]] = {}
        self._following = False
        self._position: str | None = None
        self._recent: deque[tuple[float, Change]] = deque(maxlen=1000)
        self._changes = asyncio.Event()
        self._registry_is_stale = False
        self._no_refresh_before = 0.0  # the end of a `Retry-After`, before which cached answers are not refreshed
        self._unreachable_at: float | None = None
        self.call_namespaces: tuple[str, ...] = ()  # where the token may call the gateway, as of the last resolve

    @property
    def is_unreachable(self) -> bool:
        return self._unreachable_at is not None

    async def close(self) -> None:
        await asyncio.gather(self._suspicions.stop(grace=1.0), self.reporter.close())
        await self._tasks.stop()
        self._cache = Cache()

    def cached(self, query: ResolveKey) -> ReplicaSet | None:
        """Return the cached answer if it is known to be current, or else None."""
        now = monotonic()
        answer = self._cache.answers.get(query)
        # The stream opens when a query is first repeated, so a script that asks once never pays for it.
        if answer is None or not self._following or not self._cache.is_current(answer, now):
            return None
        answer.used_at = now
        pool = answer.pool
        stale = self._registry_is_stale if now < self._cache.watched_until and not answer.is_behind else answer.stale
        return ReplicaSet(pool, stale, True) if pool.items else None

    def choose(self, replicas: ReplicaSet) -> Match:
        return self.hand_out(self.balancer.choose(replicas.pool, now=monotonic()), replicas)

    def hand_out(self, match: Match, replicas: ReplicaSet) -> Match:
        if replicas.is_cached:
            self.reporter.count_resolve(match)
        return msgspec.structs.replace(match, stale=True) if replicas.stale else match

    def order(self, replicas: ReplicaSet) -> list[Match]:
        matches = self.balancer.order(replicas.pool, now=monotonic())
        if replicas.is_cached:
            self.reporter.count_resolve(matches[0])
        return [msgspec.structs.replace(match, stale=True) for match in matches] if replicas.stale else matches

    async def replicas(self, query: ResolveKey, wait: float = 0.0) -> ReplicaSet:
        deadline, pauses = monotonic() + wait, backoff(0.05, 0.5)
        while True:
            try:
                return await self._replicas(query)
            except RegistryError as error:
                may_come = isinstance(error, (UnknownSkill, NoLiveAgent, NoMatch)) or is_transient(error)
                if not may_come or (left := deadline - monotonic()) <= 0:
                    raise
                await asyncio.sleep(min(error.retry_after or next(pauses), left))

    async def another(self, query: ResolveKey, tried: Collection[str]) -> tuple[Match, ReplicaSet] | None:
        """Return an agent that has not been tried, or None.

        If the cache has none, ask the registry for a newer list.
        """
        for _ in range(2):
            with suppress(RegistryError):
                for match in self.order(replicas := await self._replicas(query)):
                    if match.agent_id not in tried:
                        return match, replicas
            if answer := self._cache.answers.get(query):
                answer.changed = True
        return None

    def attempt_ended(self, call: FinishedCall) -> None:
        """Ask the registry to check an agent that the balancer has just ejected."""
        if call.ejected:
            self._suspicions.start(self._suspect(call.match.agent_id))

    def failed(self, match: Match) -> None:
        """Eject the agent, so that it is tried last for a while, and ask the registry to check it."""
        if self.balancer.eject(match, now=monotonic()):
            self._suspicions.start(self._suspect(match.agent_id))

    async def _suspect(self, agent_id: str) -> None:
        with suppress(RegistryError):
            await self._link.send(ApiRequest("POST", path_of("agents", agent_id, "suspect")))

    async def _replicas(self, query: ResolveKey) -> ReplicaSet:
        known = self._cache.answers.get(query)
        if known and not self._following:
            self._following = True
            self._position = next(iter(self._cache.answers.values())).revision
            self._tasks.start(self._follow())
            self._tasks.start(self._refresh_changed())
        if replicas := self.cached(query):
            return replicas
        if known and known.pool.items:
            known.used_at = monotonic()
            outcome = await self._fetch_briefly(query)
            if not outcome and known.pool.items:
                return ReplicaSet(known.pool, stale=True, is_cached=True)
        else:
            outcome = None
        outcome = outcome or await asyncio.shield(self._fetch(query))
        if isinstance(outcome, RegistryError):
            raise outcome
        return outcome

    async def _fetch_briefly(self, query: ResolveKey) -> ReplicaSet | RegistryError | None:
        """Return the registry's reply, or None if it is slow or unreachable.

        Once it is known to be unreachable, retries run in the background and no caller waits for them.
        """
        if monotonic() < self._no_refresh_before:
            return None
        if self._unreachable_at is not None:
            if monotonic() - self._unreachable_at > UNWATCHED_SECONDS:
                self._unreachable_at = monotonic()
                self._fetch(query)
            return None
        fetch = self._fetch(query)
        await asyncio.wait([fetch], timeout=PATIENCE_SECONDS)
        outcome = fetch.result() if fetch.done() else None
        if outcome is None or (isinstance(outcome, RegistryError) and is_transient(outcome)):
            if self._unreachable_at is None:
                log.warning("Using the last known agents. %s", outcome or "The registry is slow to answer.")
            self._unreachable_at = monotonic()
            return None
        return outcome

    def _fetch(self, query: ResolveKey) -> asyncio.Task[ReplicaSet | RegistryError]:
        """Return the fetch of a query, which concurrent callers share.

        An error is returned and not raised, since every caller may have left before it ends.
        """
        if query not in self._fetches:
            self._fetches[query] = self._tasks.start(self._ask(query))
        return self._fetches[query]

    async def _ask(self, query: ResolveKey) -> ReplicaSet | RegistryError:
        asked_at = monotonic()
        try:
            response = await self._link.send(lookup("/v1/resolve", {**dict(query), "limit": MOST_REPLICAS}, timeout=5))
            resolution = decode(response, _Resolution)
        except RegistryError as error:
            if not is_transient(error):
                self._unreachable_at = None
                self._cache.answers.pop(query, None)
            elif error.retry_after:
                self._no_refresh_before = monotonic() + error.retry_after
            return error
        finally:
            del self._fetches[query]
        self._unreachable_at, self.call_namespaces = None, resolution.call_namespaces
        matches = resolution.matches
        if resolution.confidence is not None:
            choice = {"confidence": resolution.confidence, "why": resolution.why}
            matches = [msgspec.structs.replace(match, **choice) for match in matches]
        answer = CachedResolution(query, matches, resolution.revision, stale=resolution.stale, now=monotonic())
        replicas = ReplicaSet(answer.pool, answer.stale)
        self._catch_up(answer, asked_at)
        self._cache.store(query, answer)
        return ReplicaSet(answer.pool, answer.stale) if answer.pool.items else replicas

    def _catch_up(self, answer: CachedResolution, asked_at: float) -> None:
        """Apply the changes that arrived while the answer was in flight, or that its node had not yet seen."""
        if answer.revision == self._position:
            return
        if answer.stale and self._position:
            # The node that answered may be cut off while the stream's node is not, so the stream cannot keep it valid.
            answer.is_behind, answer.good_until = True, answer.good_unwatched_until
        for received_at, change in reversed(self._recent):
            if change.revision == answer.revision or received_at < asked_at - UNWATCHED_SECONDS:
                break
            answer.apply(change, skills_of(change))
        if answer.changed:
            self._changes.set()

    async def _refresh_changed(self) -> None:
        """Refetch changed answers before they are needed, since the registry may be down by then."""
        while True:
            await self._changes.wait()
            self._changes.clear()
            for query, answer in list(self._cache.answers.items()):
                if (wait := self._no_refresh_before - monotonic()) > 0:
                    await asyncio.sleep(wait)
                if answer.changed and self._cache.answers.get(query) is answer:
                    await self._fetch(query)
            await asyncio.sleep(0.1)

    async def _follow(self) -> None:
        pauses = backoff(0.1, 2.0)
        while True:
            try:
                async with aclosing(self._link.events(self._position, {})) as events:
                    async for event in events:
                        self._on_event(event)
                        pauses = backoff(0.1, 2.0)
            except RegistryError as error:
                log.debug("The cache is not being watched. %s", error)
                self._cache.lose_stream()
                if isinstance(error, RevisionGone):
                    self._position = None
                await asyncio.sleep(error.retry_after or next(pauses))

    def _on_event(self, event: Change | KeepAlive) -> None:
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
                self.balancer.forget(event.agent.id)  # so that it has a clean record when it is live again
        # The first keep-alive ends the backlog. From then on, any event shows that the stream is current.
        if isinstance(event, KeepAlive) or self._cache.watched_until:
            if not self._cache.watched_until:
                self._unreachable_at = None
            self._cache.watched_until = now + SILENT_SECONDS
        self._changes.set()
