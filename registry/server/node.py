"""One process of a registry: its database connections, its directory, its crawler and their background work."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from yarl import URL

from registry import memory
from registry.call_log.writer import CallLog
from registry.capacity.slots import Slots
from registry.crawler.sampler import Sampler
from registry.crawler.worker import Crawler
from registry.credentials.vault import Vault
from registry.directory.directory import Directory
from registry.directory.follower import Follower
from registry.domain.address_policy import AddressPolicy, Reach
from registry.domain.records import Clock
from registry.operations import Operations
from registry.operations.oidc import IssuerKeys, SingleSignOn
from registry.outbound.client import DnsResolver, OutboundClient, OutboundError
from registry.protocol.errors import RegistryUnavailable
from registry.settings import Settings
from registry.store.database import Database
from registry.store.migrate import migrate
from registry.store.writer import Writer

log = logging.getLogger(__name__)

_TRIM_SECONDS = 10

Job = Callable[[], Awaitable[None]]


class Node:
    """Builds and connects the parts of a process. Tests pass their own clocks, policy and resolver."""

    def __init__(
        self,
        settings: Settings,
        *,
        clock: Clock = time.time,
        monotonic: Clock = time.monotonic,
        policy: AddressPolicy | None = None,
        resolver: DnsResolver | None = None,
    ) -> None:
        self.settings = settings
        self.database = Database(settings, clock, monotonic)
        self.writer = Writer(self.database, settings, clock)
        self.outbound = OutboundClient(settings, policy=policy, resolver=resolver)
        self.vault = Vault(self.database, self.outbound)
        self.call_log = CallLog(self.database, clock)
        self.slots = Slots(self.database)
        self.crawler = Crawler(self.database, self.writer, self.outbound, self.vault, self.database.clock)
        self.directory = Directory(settings.watch_backlog)
        self.follower = Follower(self.database, self.directory)
        self.operations = Operations(
            self.database, self.writer, self.follower, self.outbound, self.vault, self.call_log, self.slots, clock
        )
        self._keys = keys = self.operations.gateway.keys
        self.sampler = Sampler(
            self.database, self.writer, self.outbound, self.vault, self.slots, self.call_log, keys.caller_headers
        )
        access = self.operations.access
        self.issuer_keys = IssuerKeys(settings, self._fetch_from_issuer, clock, on_withdrawal=access.forget_jwts)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """Migrate the database, and close everything afterwards."""
        async with AsyncExitStack() as stack:
            for part in (self.database, self.slots, self.writer, self.outbound, self.call_log, self.operations):
                stack.push_async_callback(part.close)
            if self.settings.oidc_issuer:
                sign_on = SingleSignOn(self.settings, self.issuer_keys, self.operations.clock)
                self.operations.access.verify_jwt = sign_on.verify
                self.operations.access.issuer = lambda: self.issuer_keys.issuer
            await stack.enter_async_context(_running([self.database.dialect.evict_frozen]))
            await migrate(self.database)
            await stack.enter_async_context(_running([self.database.keep_time, self.slots.run]))
            yield

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Load the directory, and keep it and the store current."""
        operations = self.operations
        jobs: list[Job] = [self.follower.run, operations.upkeep.run, operations.search.run, self._listen]
        jobs += [operations.usage.run, operations.usage.run_tidying, operations.webhooks.notifier.run, _trim_memory]
        jobs += [operations.credentials.run, operations.tokens.uses.run, *operations.gateway.tasks.jobs]
        async with self.open():
            if self.settings.crawler:
                await self._first_pulse()
                jobs += [self.crawler.run, self.sampler.run]
            if self.settings.oidc_issuer:
                jobs.append(self.issuer_keys.run)
            await operations.gateway.keys.load()
            jobs.append(operations.gateway.keys.run)
            await self.load_directory()
            operations.gateway.take_over_tasks()
            for namespace in self.settings.require_approval:
                await operations.approvals.require(namespace)
            async with _running([*jobs, self.call_log.run, self.call_log.run_tidying]):
                yield

    @asynccontextmanager
    async def crawling(self) -> AsyncIterator[None]:
        """Check agents, with no directory."""
        async with self.open():
            await self._first_pulse()
            await self._keys.load()  # a sample carries the gateway's JWT
            async with _running([self.crawler.run, self.sampler.run, self._keys.run, self.call_log.run, self._listen]):
                yield

    async def load_directory(self) -> None:
        self.writer.listeners.append(self.follower.apply_commit)
        await self.follower.sync()

    async def _first_pulse(self) -> None:
        """Pulse once, so that the first replies are not stale. A failure is harmless, since more pulses follow."""
        with suppress(RegistryUnavailable):
            await self.crawler.pulse()

    async def _fetch_from_issuer(self, url: str) -> bytes:
        try:
            reply = await self.outbound.fetch(URL(url), Reach.OPERATOR, same_origin=True)
        except OutboundError as fault:
            raise RegistryUnavailable(f"{url} {fault}.") from fault
        if reply.status != 200:
            raise RegistryUnavailable(f"{url} answered {reply.status}.")
        return reply.body

    async def _listen(self) -> None:
        def wake() -> None:
            self.follower.wake()
            self.crawler.wake()

        await self.database.dialect.listen(wake, self.slots.on_notice)


@asynccontextmanager
async def _running(jobs: list[Job]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(_keep_running(job)) for job in jobs]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=1)


async def _trim_memory() -> None:
    while True:
        await asyncio.sleep(_TRIM_SECONDS)
        await asyncio.to_thread(memory.return_free_pages)


async def _keep_running(job: Job) -> None:
    """Restart a job that fails, or the registry would go on answering from data that is ever more outdated."""
    while True:
        try:
            return await job()
        except Exception:
            log.exception("background job failed; restarting it")
            await asyncio.sleep(1)
