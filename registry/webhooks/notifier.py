"""Runs the monitor and the senders, in whichever one process holds the notifier's lease.

With no webhook it does nothing, and runs no SQL.
"""

import asyncio
import logging
import secrets
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import get_args

from registry.directory.follower import Follower
from registry.domain.entry import Entry
from registry.domain.records import WebhookRecord
from registry.outbound.client import OutboundClient
from registry.protocol.errors import RegistryUnavailable
from registry.protocol.webhooks import EventType, WebhookEvent
from registry.store.database import Database
from registry.store.evidence import read_failing_skills
from registry.store.webhooks import LEASE_SECONDS, NotifierState, Queued, WebhookStore
from registry.store.writer import Writer
from registry.webhooks.delivery import Sender
from registry.webhooks.events import addressed, events_of, is_for
from registry.webhooks.monitor import Announcement, Monitor

log = logging.getLogger(__name__)

_TICK = 0.2
_SECONDS_BETWEEN_READS_OF_CALLS = 1.0  # calls are not in the change log, so they must be polled
_ROWS_A_STEP = 1000  # for alerts and for the outbox. Every other write waits for a step
_SECONDS_FOR_CALLERS = 0.5  # in a mass outage, later events are sent without their callers rather than late


class Notifier:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        follower: Follower,
        outbound: OutboundClient,
        is_active: Callable[[WebhookRecord], bool],
        callers_of: Callable[[WebhookRecord, WebhookEvent], Awaitable[Sequence[str]]],
    ) -> None:
        self._database, self._settings, self._store = database, database.settings, WebhookStore(database)
        self._writer, self._follower, self._outbound, self._clock = writer, follower, outbound, database.clock
        self._is_active, self._callers_of = is_active, callers_of
        self._webhooks = follower.directory.records(WebhookRecord)
        self._holder = secrets.token_hex(8)
        self._held_until = 0.0
        self._monitor: Monitor | None = None  # while this process leads
        self._state = NotifierState(0, False)  # as stored with the monitor's alerts
        self._calls_read_at = 0.0
        self._senders: dict[str, Sender] = {}
        self._sending: dict[str, asyncio.Task[None]] = {}
        self._stepping = asyncio.Lock()
        follower.directory.subscribe(self._on_change)

    @property
    def leads(self) -> bool:
        return self._held_until > self._clock()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as loops:
                # The lease has a loop of its own, so that a long step does not lose it.
                loops.create_task(_repeat(self._hold_lease, LEASE_SECONDS / 4))
                loops.create_task(_repeat(self._step, _TICK))
        finally:
            self._stand_down()

    async def catch_up(self) -> None:
        """Do at once whatever is due, if this process holds the lease or can take it."""
        await self._hold_lease()
        self._calls_read_at = 0.0
        await self._step()

    async def settle(self) -> None:
        """Catch up, and wait for the deliveries that are under way."""
        await self.catch_up()
        if self._sending:
            await asyncio.wait(self._sending.values())

    async def close(self) -> None:
        """Let another process take over at once."""
        if self.leads:
            with suppress(RegistryUnavailable, TimeoutError):
                async with asyncio.timeout(1):
                    await self._store.release_lease(self._holder)

    def _on_change(self, before: Entry | None, after: Entry | None) -> None:
        if self._monitor:
            self._monitor.update(before, after)

    async def _hold_lease(self) -> None:
        now, state = self._clock(), self._state
        sequence = await self._store.hold_lease(self._holder, now) if self._webhooks else None
        self._held_until = 0.0 if sequence is None else now + LEASE_SECONDS
        may_have_saved = self._state is not state or self._stepping.locked()
        if sequence != state.sequence and not may_have_saved:
            self._monitor = None  # another process, a first webhook or a restore has changed the stored alerts

    async def _step(self) -> None:
        async with self._stepping:
            if not self._held_until:
                self._stand_down()
                return
            try:
                while await self._judge_changes():
                    await asyncio.sleep(0)
            except BaseException:
                self._monitor = None  # it may be ahead of what is stored
                raise

    async def _judge_changes(self) -> bool:
        """Store one batch of alerts and events, and start sending. Return whether more remains."""
        monitor = self._monitor or await self._load_monitor()
        if self._clock() >= self._calls_read_at + _SECONDS_BETWEEN_READS_OF_CALLS:
            self._calls_read_at = self._clock()
            monitor.set_failing_skills(await read_failing_skills(self._database, self._clock()))
        now, was = self._clock(), self._state
        most_events = max(1, _ROWS_A_STEP // max(1, len(self._webhooks)))
        changed, announcements = monitor.step(now, _ROWS_A_STEP, most_events, baseline=not was.has_baseline)
        is_behind = monitor.is_behind
        if changed or not was.has_baseline:
            outbox = await self._address(await self._events_of(announcements), now)
            has_baseline = was.has_baseline or not is_behind
            if not (saved := await self._store.save(self._holder, was, changed, outbox, has_baseline=has_baseline)):
                self._monitor = None
                return False
            self._state = saved
            for webhook_id in outbox.keys() & self._senders.keys():
                self._senders[webhook_id].may_have_events = True
        self._start_senders()
        return is_behind

    async def _load_monitor(self) -> Monitor:
        self._state, alerts = await self._store.load_alerts()
        await self._follower.sync()  # so that the directory is no older than the alerts
        self._monitor = monitor = Monitor(alerts, self._settings.alert_grace)
        self._calls_read_at = 0.0
        entries = self._follower.directory.entries
        for count, agent_id in enumerate(list(entries)):
            monitor.update(None, entries.get(agent_id))
            if count % _ROWS_A_STEP == 0:
                await asyncio.sleep(0)  # requests share this event loop
        for sender in self._senders.values():
            sender.may_have_events = True
        return monitor

    async def _events_of(self, announcements: list[Announcement]) -> list[tuple[str, WebhookEvent]]:
        """Return the events, most urgent first, each with the owner in whose queue it waits."""
        replaced = {
            announcement.before.announced for announcement in announcements if announcement.after.subject.kind == "card"
        }
        cards = await self._store.cards(replaced) if replaced else {}
        events = []
        for announcement in announcements:
            try:
                events += [
                    (announcement.after.owner, event)
                    for event in events_of(announcement, cards, self._clock.date(announcement.after.since))
                ]
            except Exception:  # it would fail again at each try, and hold up every other event
                log.exception("an event could not be made", extra={"subject": announcement.after.subject.key})
        return sorted(events, key=lambda pair: get_args(EventType).index(pair[1].type))

    async def _address(self, events: list[tuple[str, WebhookEvent]], now: float) -> dict[str, list[Queued]]:
        """Return each webhook's own copies of the events that it subscribes to."""
        outbox, deadline = defaultdict(list), time.monotonic() + _SECONDS_FOR_CALLERS
        webhooks = list(filter(self._is_active, self._webhooks.values()))
        for owner, event in events:
            for webhook in (it for it in webhooks if is_for(it, event)):
                callers = await self._callers_of(webhook, event) if time.monotonic() < deadline else ()
                console_url = self._settings.public_url or webhook.console_url
                outbox[webhook.id].append(Queued.of(addressed(event, console_url, callers), now, owner))
        return outbox

    def _start_senders(self) -> None:
        for webhook_id in self._senders.keys() - self._webhooks.keys():
            del self._senders[webhook_id]
        for webhook in self._webhooks.values():
            if webhook.id in self._sending:
                continue
            sender = self._senders.get(webhook.id)
            if not sender or sender.webhook != webhook:
                sender = Sender(webhook, self._store, self._writer, self._outbound, self._clock, self._may_send)
                self._senders[webhook.id] = sender
            if sender.is_due:
                self._sending[webhook.id] = task = asyncio.create_task(_send(sender), name=webhook.id)
                task.add_done_callback(lambda done: self._sending.pop(done.get_name()))

    def _may_send(self, webhook: WebhookRecord) -> bool:
        return self.leads and self._webhooks.get(webhook.id) == webhook and self._is_active(webhook)

    def _stand_down(self) -> None:
        self._monitor = None
        self._senders.clear()
        for task in self._sending.values():
            task.cancel()


async def _send(sender: Sender) -> None:
    try:
        await sender.run()
    except RegistryUnavailable:
        pass  # the events are still in the outbox
    except Exception:
        log.exception("sending failed", extra={"webhook_id": sender.webhook.id})


async def _repeat(step: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        with suppress(RegistryUnavailable):
            await step()
        await asyncio.sleep(seconds)
