"""The crawler: claims due checks, runs them within its budget, and stores the verdicts."""

import asyncio
import logging
import random
from collections import Counter
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from registry.crawler.ard import CATALOG_PATHS
from registry.crawler.blackout import Blackout
from registry.crawler.door import Door
from registry.crawler.inspection import Findings, inspect
from registry.crawler.sources import Sources
from registry.errors import RegistryError
from registry.records import NEVER, SUSPECTED, AgentState, Clock, Verdict
from registry.store.database import Database, DatabaseUnavailable
from registry.store.ledger import Commit, Ledger
from registry.store.schedule import Claim, claim_due, oldest_due, pulse

log = logging.getLogger(__name__)

_TICK = 0.25
_PULSE = 2.0
_FIRST_RETRY = 0.4
_BATCH = 64
_MOST_IN_FLIGHT = 2000


class Crawler:
    def __init__(self, database: Database, ledger: Ledger, door: Door, clock: Clock) -> None:
        self._database, self._ledger, self._door, self._clock = database, ledger, door, clock
        self._settings = door.settings
        self._blackout = Blackout(window=1.5 * self._settings.probe_timeout)
        self._sources = Sources(database, ledger, door, clock)
        self._lag = 0.0  # how overdue the background checks are that get their turn now
        self._running: dict[asyncio.Task[None], Claim] = {}
        self._per_host: Counter[str] = Counter()
        self._turns: dict[str, asyncio.Semaphore] = {}
        self._woken = asyncio.Event()
        ledger.listeners.append(self._on_commit)

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as loops:
                for loop in (self._keep_answering, self._keep_checking, self._keep_pulsing):
                    loops.create_task(loop())
        finally:
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)

    async def step(self, *, asked_only: bool = False, limit: int = _BATCH, over: float = 0.0) -> int:
        """Start due checks, spread `over` so many seconds, and say how many."""
        if len(self._running) >= _MOST_IN_FLIGHT and not asked_only:
            return 0
        busy = [host for host, count in self._per_host.items() if count >= self._settings.checks_per_host]
        claims = await claim_due(self._database, now=self._clock(), asked_only=asked_only, limit=limit, busy_hosts=busy)
        for index, claim in enumerate(claims):
            self._per_host[claim.check.host] += 1
            task = asyncio.create_task(self._check(claim, delay=over * index / len(claims)))
            self._running[task] = claim
            task.add_done_callback(self._running.pop)
        return len(claims)

    async def settle(self) -> None:
        """Run checks until none is due or running."""
        while await self.step() or self._running:
            await asyncio.gather(*self._running)

    async def pulse(self) -> None:
        now = self._clock()
        await pulse(self._database, now=now, claims=list(self._running.values()), blackout=self._blackout.holds(now))
        self._lag = max(0.0, now - (await oldest_due(self._database) or now))

    async def _keep_answering(self) -> None:
        """Checks that were asked for start at once, outside the budget."""
        while True:
            self._woken.clear()
            with suppress(DatabaseUnavailable):
                if len(self._running) < 2 * _MOST_IN_FLIGHT and await self.step(asked_only=True) == _BATCH:
                    continue
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), _TICK)

    async def _keep_checking(self) -> None:
        """Background checks go at an even pace: in bursts they would hold up the API, which shares this loop."""
        loop = asyncio.get_running_loop()
        rate = self._settings.check_rate
        budget, counted_at = 0.0, loop.time()
        while True:
            await asyncio.sleep(_TICK)
            now = loop.time()
            budget, counted_at = min(budget + rate * (now - counted_at), rate), now
            with suppress(DatabaseUnavailable):
                budget -= await self.step(limit=int(budget), over=_TICK)

    async def _keep_pulsing(self) -> None:
        while True:
            await asyncio.sleep(_PULSE)
            with suppress(DatabaseUnavailable):
                await self.pulse()

    async def _on_commit(self, commit: Commit) -> None:
        if commit.asks_for_check:
            self.wake()

    async def _check(self, claim: Claim, delay: float) -> None:
        host, cap = claim.check.host, self._settings.checks_per_host
        try:
            await asyncio.sleep(delay)
            turn = self._turns.get(host) or self._turns.setdefault(host, asyncio.Semaphore(cap))
            async with turn:
                started = self._clock()
                findings = await self._inspect(claim, started)
        finally:
            self._per_host[host] -= 1
            if self._per_host[host] == cap // 2:
                self.wake()  # its queue may have been passed over
            if not self._per_host[host]:
                del self._per_host[host]
                self._turns.pop(host, None)
        if findings.silent and claim.agent.verdict.outcome == "live":
            # A failed lookup is quick. Let the others' probes come in before it is believed.
            await asyncio.sleep(self._blackout.window - (self._clock() - started))
            if self._blackout.holds(self._clock()):
                findings = Findings(claim.agent.verdict)
        await self._store(claim, findings, started)

    async def _inspect(self, claim: Claim, now: float) -> Findings:
        agent = claim.agent

        def note(silent: bool) -> None:
            if agent.verdict.outcome == "live":
                self._blackout.note(agent.id, silent=silent, now=self._clock())

        try:
            if not (agent.verdict.is_catalog or agent.url.endswith(CATALOG_PATHS)):
                findings = await inspect(self._door, claim, now, note)
                if not findings.verdict.is_catalog:
                    return findings
            return await self._sources.follow(claim)
        except DatabaseUnavailable:
            return Findings(agent.verdict)
        except Exception:
            log.exception("check failed", extra={"agent_id": agent.id})
            return Findings(_failed(agent.verdict))

    async def _store(self, claim: Claim, findings: Findings, started: float) -> None:
        due_at = self._clock() + findings.retry_after if findings.retry_after else 0.0
        due_at = max(due_at, started + self._interval(claim, findings.verdict, started))
        awaited = claim.was_asked_for or findings.verdict != claim.agent.verdict
        decide = partial(_record, claim=claim, findings=findings, checked_at=self._clock(), due_at=due_at)
        try:
            await self._ledger.edit(claim.agent, "crawler", "check", decide, card=findings.card, unhurried=not awaited)
        except RegistryError:
            return  # the agent was removed; or the database is away, and the claim will expire
        except Exception:
            log.exception("verdict not stored", extra={"agent_id": claim.agent.id})
            if findings.card:
                await self._store(claim, Findings(_failed(claim.agent.verdict)), started)

    def _interval(self, claim: Claim, verdict: Verdict, now: float) -> float:
        usual = self._settings.check_interval
        if verdict.outcome == "live":
            # Agents that register together should not stay due together.
            return usual * random.uniform(0.5, 1) if claim.was_asked_for else usual
        # It may be starting or restarting: look again soon, ahead of any queue, then half as often each time.
        soon = _FIRST_RETRY if claim.was_asked_for else 2 * (now - (claim.check.checked_at or now)) + _FIRST_RETRY
        return soon - self._lag if soon < usual else usual


def _record(state: AgentState, *, claim: Claim, findings: Findings, checked_at: float, due_at: float) -> AgentState:
    if state.check.claim != claim.check.claim:
        return state  # it expired, or something happened that this check may not have seen
    if state.check.asked > claim.check.asked:
        due_at = SUSPECTED
    elif state.agent.lease_end:
        due_at = NEVER
    check = replace(state.check, claim=None, due_at=due_at, answered=claim.check.asked, checked_at=checked_at)
    if findings.source:
        check = replace(check, card_source=findings.source, etag=findings.etag)
    return replace(state, agent=replace(state.agent, verdict=findings.verdict), check=check)


def _failed(last: Verdict) -> Verdict:
    return replace(last, outcome="down", endpoints=(), reason="The registry failed to check it. Its log says why.")
