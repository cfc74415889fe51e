"""The crawler: claims due checks, and starts them at a pace that leaves CPU time for the API."""

import asyncio
from contextlib import suppress

from registry import descriptors
from registry.crawler.checker import Checker
from registry.crawler.fairness import FairShare
from registry.crawler.hosts import Hosts
from registry.credentials.vault import Vault
from registry.domain.records import Clock, Lane
from registry.outbound.client import OutboundClient
from registry.store import schedule
from registry.store.changelog import read_head
from registry.store.database import Database, DatabaseUnavailable
from registry.store.schedule import Claim
from registry.store.writer import Commit, Writer
from registry.timeouts import wait_at_most

_LONGEST_TICK = 0.5
_PULSE = 2.0
_MOST_IN_FLIGHT = 4000
_TOGETHER = 12  # checks start in groups of this size. That is cheaper, but a request may wait for a whole group
# Requested checks start in windows of this many, since more at once would only time each other out. After these seconds
# the next window starts anyway: a check that is still running is only waiting for its host.
_WINDOW, _WINDOW_SECONDS = 64, 0.25
# During a burst of registrations the window shrinks to this, to leave them the CPU.
_WINDOW_IN_A_BURST = 8
_BURST_SIZE, _BURST_SECONDS = 4, 0.1
_BACKGROUND = (Lane.PRIORITY, Lane.ROUTINE)


class Crawler:
    def __init__(
        self, database: Database, writer: Writer, outbound: OutboundClient, vault: Vault, clock: Clock
    ) -> None:
        self._database, self._clock, self._settings = database, clock, outbound.settings
        self._tick = min(_LONGEST_TICK, self._settings.check_interval / 2)
        self._hosts = Hosts(self._settings.checks_per_host, patience=self._settings.fetch_timeout, on_room=self.wake)
        self._checker = Checker(database, writer, outbound, vault, self._hosts, clock)
        self._share = FairShare()
        self._last_owners = dict.fromkeys(Lane, "")  # the owner after which each lane's next read starts
        self._running: dict[asyncio.Task[None], Claim] = {}
        self._woken = asyncio.Event()
        self._burst_until = 0.0
        self._returned_at: float | None = None  # set until the checks that fell due while no crawler ran have been made
        writer.listeners.append(self._on_commit)

    @property
    def dropped_checks(self) -> int:
        return self._hosts.dropped_checks

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as loops:
                for loop in (self._run_requested, self._run_background, self._run_pulses):
                    loops.create_task(loop())
        finally:
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)
            await self._checker.agents.holds.close()

    async def step(self, *, requested: bool, limit: int = _WINDOW, over: float = 0.0) -> list[asyncio.Task[None]]:
        """Start requested checks, or else background ones, spread evenly across `over` seconds."""
        if limit <= 0:
            return []
        # A check holds two sockets, and one owner gets half of this capacity, so hung agents cannot use up descriptors.
        capacity = min(_MOST_IN_FLIGHT, descriptors.for_requests())
        now = self._clock()
        due_by = now + over / 2  # so that a check is on time on average, and not always late
        lanes = (Lane.REQUESTED,) if requested else _BACKGROUND
        due = {lane: await self._read_due(lane, due_by, limit) for lane in lanes}
        picked = self._share.pick(due, limit=limit, capacity=capacity if requested else capacity * 7 // 8)
        claims = await schedule.claim_checks(self._database, picked, now, due_by) if picked else []
        return [self._start(claim, now, over * (n - n % _TOGETHER) / len(claims)) for n, claim in enumerate(claims)]

    async def settle(self) -> None:
        """Run checks until none is due or running."""
        while await self.step(requested=True) or await self.step(requested=False) or self._running:
            await asyncio.gather(*self._running)

    async def pulse(self) -> None:
        now = self._clock()
        async with self._database.read() as connection:
            if now - (await read_head(connection)).crawled_at > schedule.CRAWLER_TIMEOUT:
                self._returned_at = now
        if self._returned_at and not await self._is_behind(self._returned_at):
            self._returned_at = None
        claims = list(self._running.values())
        await schedule.pulse(self._database, now=now, claims=claims, unreliable=self._returned_at is not None)

    async def _is_behind(self, moment: float) -> bool:
        """Whether a check that was due at that moment has yet to end."""
        if (await schedule.oldest_due(self._database) or moment) < moment:
            return True
        return await schedule.has_unfinished_checks(self._database, moment)

    async def _read_due(self, lane: Lane, due_by: float, limit: int) -> dict[str, list[str]]:
        # Background checks are claimed whatever their host, so that an agent that must wait is marked stale.
        full = self._hosts.full() if lane == Lane.REQUESTED else ()
        due = await schedule.read_due(
            self._database, lane, due_by, after=self._last_owners[lane], limit=limit, full=full
        )
        self._last_owners[lane] = next(reversed(due)) if len(due) == schedule.OWNERS_PER_READ else ""
        return due

    def _start(self, claim: Claim, claimed_at: float, delay: float) -> asyncio.Task[None]:
        task = asyncio.create_task(self._check(claim, claimed_at, delay))
        self._running[task] = claim
        self._share.in_flight.take(claim.check.owner)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._share.in_flight.release(self._running.pop(task).check.owner)

    async def _check(self, claim: Claim, claimed_at: float, delay: float) -> None:
        if delay:
            await asyncio.sleep(delay)
        await self._checker.check(claim, claimed_at)

    async def _run_requested(self) -> None:
        """Start requested checks as soon as possible. They do not count against the rate limit."""
        while True:
            self._woken.clear()
            in_a_burst = asyncio.get_running_loop().time() < self._burst_until
            with suppress(DatabaseUnavailable):
                started = await self.step(requested=True, limit=_WINDOW_IN_A_BURST if in_a_burst else _WINDOW)
                if in_a_burst:
                    await asyncio.sleep(_WINDOW_SECONDS)
                    continue
                if len(started) > _WINDOW // 2:
                    await asyncio.wait(started, timeout=_WINDOW_SECONDS)
                    continue
            await wait_at_most(self._woken, self._database.dialect.poll_seconds)

    async def _run_background(self) -> None:
        """Start background checks at an even pace, by a token bucket. Bursts would hold up the API's event loop."""
        loop, rate = asyncio.get_running_loop(), self._settings.check_rate
        budget = 0.0
        counted_at = spare_at = loop.time()
        while True:
            await asyncio.sleep(self._tick)
            now = loop.time()
            budget, counted_at = min(budget + rate * (now - counted_at), rate), now
            with suppress(DatabaseUnavailable):
                budget -= len(await self.step(requested=False, limit=int(budget), over=self._tick))
            if budget >= 1:
                spare_at = now
            self._checker.agents.is_over_budget = now - spare_at > self._settings.check_interval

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
