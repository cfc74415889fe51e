"""The crawler: claims due checks, and starts them at a pace that leaves the processor to the API."""

import asyncio
from contextlib import suppress

from registry.crawler.checker import Checker
from registry.crawler.hosts import Hosts
from registry.domain.records import Clock
from registry.outbound.client import OutboundClient
from registry.store.changelog import read_head
from registry.store.database import Database, DatabaseUnavailable
from registry.store.schedule import Claim, claim_due, oldest_due, pulse
from registry.store.writer import Commit, Writer

_TICK = 0.25
_PULSE = 2.0
_LONG_ABSENCE = 30.0  # after so long with no crawler, verdicts are unreliable until the overdue checks have been made
_MOST_IN_FLIGHT = 4000
_TOGETHER = 12  # a check costs less among others than alone, but a request may have to wait for them all
# Checks that were requested start as fast as they finish, so many at a time: more would only time each other out.
# One that has run for a tick is waiting for its host, costs nothing, and no longer counts.
_WINDOW = 64
# While registrations pour in, they get the processor, and their first checks go at this many a tick.
_WINDOW_IN_A_BURST = 8
_BURST_SIZE, _BURST_SECONDS = 4, 0.1


class Crawler:
    def __init__(self, database: Database, writer: Writer, outbound: OutboundClient, clock: Clock) -> None:
        self._database, self._clock, self._rate = database, clock, outbound.settings.check_rate
        self._checker = Checker(database, writer, outbound, clock)
        self._hosts = Hosts(outbound.settings.checks_per_host, on_room=self.wake)
        self._running: dict[asyncio.Task[None], Claim] = {}
        self._woken = asyncio.Event()
        self._burst_until = self._returned_at = 0.0
        writer.listeners.append(self._on_commit)

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as loops:
                for loop in (self._run_requested, self._run_scheduled, self._run_pulses):
                    loops.create_task(loop())
        finally:
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)

    async def step(self, *, requested: bool, limit: int = _WINDOW, over: float = 0.0) -> list[asyncio.Task[None]]:
        """Start checks that were requested, or else background ones, spread `over` so many seconds."""
        limit = min(limit, _MOST_IN_FLIGHT // (1 if requested else 2) - len(self._running))
        if limit <= 0:
            return []
        claims = await claim_due(
            self._database, self._clock(), requested=requested, limit=limit, busy_hosts=self._hosts.busy()
        )
        delays = (over * (n - n % _TOGETHER) / len(claims) for n in range(len(claims)))
        tasks = list(map(asyncio.create_task, map(self._check, claims, delays)))
        for task, claim in zip(tasks, claims, strict=True):
            self._running[task] = claim
            task.add_done_callback(self._running.pop)
        return tasks

    async def settle(self) -> None:
        """Run checks until none is due or running."""
        while await self.step(requested=True) or await self.step(requested=False) or self._running:
            await asyncio.gather(*self._running)

    async def pulse(self) -> None:
        now, checker = self._clock(), self._checker.agents
        async with self._database.read() as connection:
            if now - (await read_head(connection)).crawled_at > _LONG_ABSENCE:
                self._returned_at = now
        due_at = min(await oldest_due(self._database) or now, now)
        checker.lag = now - due_at
        unreliable = due_at < self._returned_at or checker.outage.holds(now)
        await pulse(self._database, now=now, claims=list(self._running.values()), unreliable=unreliable)

    async def _run_requested(self) -> None:
        """Checks that were requested go first, outside the budget."""
        while True:
            self._woken.clear()
            in_a_burst = asyncio.get_running_loop().time() < self._burst_until
            with suppress(DatabaseUnavailable):
                started = await self.step(requested=True, limit=_WINDOW_IN_A_BURST if in_a_burst else _WINDOW)
                if in_a_burst:
                    await asyncio.sleep(_TICK)
                    continue
                if len(started) > _WINDOW // 2:
                    await asyncio.wait(started, timeout=_TICK)
                    continue
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), self._database.dialect.poll_seconds)

    async def _run_scheduled(self) -> None:
        """Background checks go at an even pace: in bursts they would hold up the API, which shares this loop."""
        loop = asyncio.get_running_loop()
        budget, counted_at = 0.0, loop.time()
        while True:
            await asyncio.sleep(_TICK)
            now = loop.time()
            budget, counted_at = min(budget + self._rate * (now - counted_at), self._rate), now
            with suppress(DatabaseUnavailable):
                budget -= len(await self.step(requested=False, limit=int(budget), over=_TICK))
                self._checker.agents.is_over_budget = budget < 1

    async def _run_pulses(self) -> None:
        while True:
            await asyncio.sleep(_PULSE)
            with suppress(DatabaseUnavailable):
                await self.pulse()

    async def _on_commit(self, commit: Commit) -> None:
        if commit.requests_check:
            self.wake()
        if sum(change.action == "register" for change in commit.changes) >= _BURST_SIZE:
            self._burst_until = asyncio.get_running_loop().time() + _BURST_SECONDS

    async def _check(self, claim: Claim, delay: float) -> None:
        if delay:
            await asyncio.sleep(delay)
        # A live agent that is suspected is being handed out, so it does not wait for its host's turn.
        is_suspected = claim.was_requested and claim.agent.verdict.outcome == "live"
        await self._checker.check(claim, self._hosts.turn(claim.check.host, queue=not is_suspected))
