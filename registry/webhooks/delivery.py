"""Sends a webhook's events as Standard Webhooks describes: https://www.standardwebhooks.com."""

import asyncio
import base64
import hmac
import logging
import math
import random
import secrets
from collections.abc import Callable, Sequence
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple, get_args

import msgspec
from msgspec.structs import replace
from yarl import URL

from registry.domain.address_policy import Reach
from registry.domain.records import WebhookRecord
from registry.outbound.client import OutboundClient, OutboundError
from registry.protocol.retry_after import retry_after_seconds
from registry.protocol.webhooks import Delivery, EventType
from registry.store.clock import SteadyClock
from registry.store.webhooks import Queued, Receiver, WebhookStore
from registry.store.writer import Writer
from registry.webhooks.slack import slack_message

log = logging.getLogger(__name__)

_jitter = random.Random()

_SECRET_PREFIX = "whsec_"
_TIMEOUT = 10.0
_RETRY_FOR, _LONGEST_BACKOFF, _LONGEST_RETRY_AFTER = 86_400.0, 300.0, 3600.0
_PAGE = 100
_LONGEST_SUBJECT = 300
# After a chat message, the sender pauses for one second per event of the last minute, so that further events are
# combined into the next message.
_CHAT_MEMORY, _LONGEST_CHAT_PAUSE = 60.0, 30.0
# The bodies by which Slack says that a webhook will not work again.
_SLACK_REFUSALS = frozenset(
    {
        *("action_prohibited", "channel_is_archived", "channel_not_found", "invalid_token", "no_active_hooks"),
        *("no_service", "no_service_id", "no_team", "posting_to_general_channel_denied", "team_disabled"),
    }
)


class Sent(NamedTuple):
    delivery: Delivery
    retry_after: float
    is_gone: bool  # the receiver has said that no retry will help


def new_signing_secret() -> str:
    return _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def reach_of(webhook: WebhookRecord) -> Reach:
    return Reach.of_registration(by_admin=webhook.role == "admin")


def explain_failure(failure: OutboundError, url: URL) -> str:
    """Describe a failure in words that give away no part of the URL."""
    if failure.kind == "refused":
        return "The receiver refused the connection."
    return f"The receiver {failure}.".replace(f": {url.raw_host} is ", ": its host is ")


async def send(
    outbound: OutboundClient, webhook: WebhookRecord, receiver: Receiver, batch: Sequence[Queued], now: datetime
) -> Sent:
    """Post one message. Only in Slack's format can it hold several events."""
    events, message_id, url = [it.event for it in batch], batch[-1].id, URL(receiver.url, encoded=True)
    body = msgspec.json.encode(slack_message(events) if webhook.format == "slack" else events[0])
    key = base64.b64decode(receiver.secret.removeprefix(_SECRET_PREFIX))
    timestamp = str(int(now.timestamp()))
    signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    status, error, retry_after, is_gone = None, None, 0.0, False
    try:
        deadline = asyncio.get_running_loop().time() + _TIMEOUT
        reply = await outbound.request(url, reach_of(webhook), deadline=deadline, headers=headers, body=body)
    except OutboundError as failure:
        error = explain_failure(failure, url)
    else:
        status = reply.status
        is_gone = status == HTTPStatus.GONE
        if 400 <= status < 500 and (said := reply.body[:100].decode("latin-1").strip()) in _SLACK_REFUSALS:
            error, is_gone = f"The receiver answered {status} {said}.", True
        elif not 200 <= status < 300:
            error = f"The receiver answered {status}." + (" Redirects are not followed." if reply.location else "")
        retry_after = min(retry_after_seconds(reply.headers.get("Retry-After")) or 0.0, _LONGEST_RETRY_AFTER)
    types = {it.type for it in events}
    most_urgent = next((it for it in get_args(EventType) if it in types), events[0].type)
    subject = next(event.data.summary for event in events if event.type == most_urgent)[:_LONGEST_SUBJECT]
    delivery = Delivery(now, most_urgent, len(batch), not error, status, error, batch[0].id, subject)
    return Sent(delivery, retry_after, is_gone)


class Sender:
    """Empties one webhook's outbox, sending each owner's events in order."""

    def __init__(
        self,
        webhook: WebhookRecord,
        store: WebhookStore,
        writer: Writer,
        outbound: OutboundClient,
        clock: SteadyClock,
        may_send: Callable[[WebhookRecord], bool],
    ) -> None:
        self.webhook = webhook
        self.may_have_events = True
        self._store, self._writer, self._outbound, self._clock = store, writer, outbound, clock
        self._may_send = may_send
        self._not_before, self._failing_since = 0.0, math.inf
        self._lately: list[tuple[float, int]] = []  # the time of each recent chat message, and how many events it held

    @property
    def is_due(self) -> bool:
        return self.may_have_events and self._not_before <= self._clock() and self._may_send(self.webhook)

    async def run(self) -> None:
        """Send until nothing is due."""
        try:
            while self.is_due:
                self.may_have_events = False  # cleared first, since more may come during the read
                await self._send_page()
        except BaseException:
            self.may_have_events, self._not_before = True, self._clock() + 1
            raise

    async def _send_page(self) -> None:
        webhook, is_chat = self.webhook, self.webhook.format == "slack"
        receiver = await self._store.receiver(webhook.id)
        page = await self._store.undelivered(webhook.id, None if is_chat else _PAGE)
        if not (receiver and page):
            return
        self.may_have_events = True
        started = self._clock()
        if min(it.queued_at for it in page) < started - _RETRY_FOR:
            await self._store.drop_older(webhook.id, started - _RETRY_FOR)
            return

        deliveries: list[Delivery] = []
        done: list[str] = []
        is_gone = False
        for batch in [page] if is_chat else [[it] for it in page]:
            # Stop after a second to record progress, since a process that takes over would send unrecorded events
            # again.
            if not self._may_send(webhook) or (deliveries and self._clock() > started + 1):
                break
            now = self._clock.date(self._clock())
            delivery, retry_after, is_gone = await send(self._outbound, webhook, receiver, batch, now)
            deliveries.append(delivery)
            if not delivery.delivered:
                self._back_off(delivery, retry_after)
                break
            done += [it.id for it in batch]
            self._failing_since = math.inf
        if is_chat and done:
            self._pause(len(done))
        await self._store.record(webhook.id, deliveries, done)
        if is_gone:
            await self._writer.write_record(
                WebhookRecord, webhook.id, "registry", "disable webhook", lambda it: it and replace(it, disabled=True)
            )

    def _back_off(self, delivery: Delivery, retry_after: float) -> None:
        """Exponential back-off with jitter: wait for about a quarter of the time that it has been failing."""
        now = self._clock()
        if self._failing_since > now:
            self._failing_since = now
            log.warning("webhook is failing", extra={"webhook_id": self.webhook.id, "reason": delivery.error})
        backoff = min(max((now - self._failing_since) / 4, 1.0), _LONGEST_BACKOFF) * _jitter.uniform(0.8, 1)
        self._not_before = now + max(backoff, retry_after)

    def _pause(self, events: int) -> None:
        now = self._clock()
        self._lately = [*(it for it in self._lately if it[0] > now - _CHAT_MEMORY), (now, events)]
        self._not_before = now + min(sum(count for _, count in self._lately), _LONGEST_CHAT_PAUSE)
