"""Creating, listing, testing and removing webhooks. Each has the rights and network reach of its creator's token."""

import asyncio
import secrets
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import asdict, replace
from sortedcontainers import SortedDict
from yarl import URL

from registry.directory.follower import Follower
from registry.domain.address_policy import Reach
from registry.domain.permissions import SET_ADMIN_ID_PREFIX, Caller
from registry.domain.records import Clock, TokenRecord, WebhookRecord
from registry.domain.urls import parse_agent_url
from registry.operations.access import Access, RateLimit, caller_of
from registry.operations.paging import page_of
from registry.operations.usage import Usage
from registry.outbound.client import OutboundClient, OutboundError
from registry.protocol.errors import (
    AddressNotAllowed,
    Conflict,
    Forbidden,
    InvalidRequest,
    NotFound,
    RegistryUnavailable,
)
from registry.protocol.schemas import EVERY_NAMESPACE, Page
from registry.protocol.webhooks import Delivery, NewWebhook, Webhook, WebhookEvent, WebhookRequest
from registry.store.database import Database
from registry.store.webhooks import Progress, Queued, Receiver, WebhookStore, add_webhook, count_webhooks
from registry.store.writer import Writer
from registry.webhooks.delivery import explain_failure, new_signing_secret, reach_of, send
from registry.webhooks.events import MOST_LISTED, addressed, trial_event
from registry.webhooks.notifier import Notifier

_PAUSED = "The token that made it has expired, was revoked or has lost a right. Its owner can resume it with another."
_DISABLED = "Its receiver has said that it is gone for good. Remove it, or resume it once the receiver is back."
_CALLERS_SINCE = 86_400
_TESTS_A_SECOND = 2


class Webhooks:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        follower: Follower,
        outbound: OutboundClient,
        access: Access,
        usage: Usage,
        clock: Clock,
    ) -> None:
        self._database, self._settings, self._store = database, database.settings, WebhookStore(database)
        self._writer, self._follower, self._outbound = writer, follower, outbound
        self._access, self._usage, self._clock = access, usage, clock
        self._webhooks = follower.directory.records(WebhookRecord)
        self._tokens = follower.directory.records(TokenRecord)
        self._test_rate = RateLimit(_TESTS_A_SECOND, "tests")
        self.notifier = Notifier(database, writer, follower, outbound, self._is_active, self._callers_of)

    async def create(self, caller: Caller, request: WebhookRequest, console_url: str) -> NewWebhook:
        """Create a webhook, which gets every event that happens after this returns.

        Links in its events lead to `console_url`, unless --public-url is set.
        """
        namespaces = _namespaces_for(caller, request.namespace)
        url = self._parse(request.url)
        webhook = WebhookRecord(
            id=secrets.token_hex(6),
            name=request.name,
            owner=caller.owner,
            namespaces=namespaces,
            events=tuple(dict.fromkeys(request.events or ())),
            format=request.format,
            console_url=console_url,
            created_at=datetime.fromtimestamp(self._clock(), UTC),
            **self._rights_of(caller),
        )
        await self._require_allowed(url, reach_of(webhook))
        receiver, most = Receiver(str(url), new_signing_secret()), self._settings.max_webhooks_per_owner
        async with self._writer.transaction() as (connection, commit):
            if await count_webhooks(connection, caller.owner) >= most:
                advice = "Remove one, or ask an admin to raise --max-webhooks-per-owner."
                raise Forbidden(f"{caller.owner!r} has {most:,} webhooks, the limit. {advice}", code="limit_reached")
            await add_webhook(connection, webhook, receiver)
            commit.add(caller.actor, "create webhook", None, webhook)
        await self._until_baseline()
        return NewWebhook(**asdict(self._to_reply(webhook, Progress())), secret=receiver.secret)

    async def page(self, caller: Caller, *, limit: int = 100, cursor: str | None = None) -> Page[Webhook]:
        """List webhooks. An admin sees them all, and a publisher sees its own."""
        _require_publisher(caller)
        await self._follower.sync()
        listed = (webhook for webhook in self._webhooks.values() if _controls(caller, webhook))
        keyed = {webhook.created_at.isoformat(timespec="microseconds") + webhook.id: webhook for webhook in listed}
        page = page_of(SortedDict(keyed), limit, cursor)
        async with self._database.turn(caller.owner):
            progress = await self._store.progress([webhook.id for webhook in page.items])
        return replace(page, items=[self._to_reply(webhook, progress[webhook.id]) for webhook in page.items])

    async def get(self, caller: Caller, webhook_id: str) -> Webhook:
        webhook = await self._find(caller, webhook_id)
        async with self._database.turn(caller.owner):
            return self._to_reply(webhook, (await self._store.progress([webhook.id]))[webhook.id])

    async def totals(self, caller: Caller) -> tuple[Counter[str], int]:
        """Count the webhooks in each state, and their dropped events. A caller must read every namespace to see any."""
        listed = list(self._webhooks.values()) if caller.reads is None else []
        progress = await self._store.progress([webhook.id for webhook in listed]) if listed else {}
        shown = [self._to_reply(webhook, progress[webhook.id]) for webhook in listed]
        return Counter(webhook.state for webhook in shown), sum(webhook.dropped for webhook in shown)

    async def remove(self, caller: Caller, webhook_id: str) -> None:
        webhook = await self._find(caller, webhook_id)
        await self._writer.write_record(WebhookRecord, webhook.id, caller.actor, "remove webhook", lambda _: None)

    async def resume(self, caller: Caller, webhook_id: str) -> Webhook:
        """Move a webhook to the caller's token. It keeps its secret, and its queued events that have not expired."""
        webhook, rights = await self._find(caller, webhook_id), self._rights_of(caller)
        # An admin cannot see the URL of a publisher's webhook, and so must not give that webhook an admin's rights.
        if (webhook.owner, webhook.role) != (caller.owner, caller.role):
            raise Forbidden(f"Only a token of {webhook.owner!r} with the role {webhook.role} can resume this webhook.")
        await self._writer.write_record(
            WebhookRecord,
            webhook.id,
            caller.actor,
            "resume webhook",
            lambda stored: stored and replace(stored, disabled=False, **rights),
        )
        return await self.get(caller, webhook_id)

    async def test(self, caller: Caller, webhook_id: str) -> Delivery:
        """Send one test event now, ahead of any that are queued."""
        webhook, now = await self._find(caller, webhook_id), datetime.fromtimestamp(self._clock(), UTC)
        if not self._has_token(webhook):
            raise Conflict(f"The webhook is paused. {_PAUSED}")
        self._test_rate.spend(caller)
        if not (receiver := await self._store.receiver(webhook.id)):
            raise _unknown()
        event = addressed(trial_event(webhook, now), self._settings.public_url or webhook.console_url)
        sent = await send(self._outbound, webhook, receiver, [Queued.of(event, now.timestamp())], now)
        await self._store.record(webhook.id, [sent.delivery])
        return sent.delivery

    async def _find(self, caller: Caller, webhook_id: str) -> WebhookRecord:
        _require_publisher(caller)
        await self._follower.sync()
        if (webhook := self._webhooks.get(webhook_id)) and _controls(caller, webhook):
            return webhook
        raise _unknown()

    def _parse(self, text: str) -> URL:
        most = self._settings.max_url_length
        try:
            return parse_agent_url(text, most)
        except InvalidRequest:
            # What was sent is not repeated, since it may be a secret.
            rule = f"an http(s) URL of up to {most:,} characters, with no user name or password"
            detail = f"`url` must be {rule}, such as https://example.com/hooks/agents."
            raise InvalidRequest(detail, code="invalid_url") from None

    async def _require_allowed(self, url: URL, reach: Reach) -> None:
        """Refuse a URL that the address policy forbids. A host name that does not resolve yet is accepted."""
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(2):
                    await self._outbound.addresses(url.raw_host or "", reach)
        except OutboundError as failure:
            if failure.kind == "not_allowed":
                raise AddressNotAllowed(explain_failure(failure, url)) from None

    async def _until_baseline(self) -> None:
        """Wait until the notifier has recorded its baseline, since it announces only changes from that."""
        with suppress(RegistryUnavailable, TimeoutError):  # the webhook is stored, so its secret must still be shown
            async with asyncio.timeout(20):
                while not await self._store.has_baseline():
                    await self.notifier.catch_up()
                    await asyncio.sleep(0.05)

    def _rights_of(self, caller: Caller) -> dict[str, Any]:
        """Return the webhook fields that describe the caller's token. For a browser session, use its parent token."""
        while (session := self._tokens.get(caller.token_id)) and session.parent_id:
            if parent := self._tokens.get(session.parent_id):
                caller = caller_of(parent)
            else:
                # The parent is a JWT or the configured admin token.
                # A JWT's expiry is not stored, so the session's own expiry is used.
                expires_at = None if session.parent_id.startswith(SET_ADMIN_ID_PREFIX) else caller.expires_at
                caller = replace(caller, token_id=session.parent_id, expires_at=expires_at)
        expiry = datetime.fromtimestamp(caller.expires_at, UTC) if caller.expires_at else None
        return {"token_id": caller.token_id, "role": caller.role, "expires_at": expiry}

    def _has_token(self, webhook: WebhookRecord) -> bool:
        """Return whether the webhook's token is still valid and has the rights that the webhook needs."""
        token = self._tokens.get(webhook.token_id)
        if token and not (token.role in (webhook.role, "admin") and _reads_all(caller_of(token), webhook.namespaces)):
            return False
        expires_at = (token or webhook).expires_at
        has_expired = expires_at is not None and expires_at.timestamp() <= self._clock()
        return not has_expired and self._access.is_current(webhook.token_id)

    def _is_active(self, webhook: WebhookRecord) -> bool:
        return not webhook.disabled and self._has_token(webhook)

    async def _callers_of(self, webhook: WebhookRecord, event: WebhookEvent) -> list[str]:
        """Return the callers that the event affects, limited to those that the webhook's token may see."""
        maker, data = Caller.of(webhook.token_id, "", webhook.owner, webhook.role, webhook.namespaces), event.data
        if event.type in ("skill.unavailable", "skill.failing") and data.namespace and data.skill:
            used = await self._usage.skill_callers(maker, data.namespace, data.skill, seconds=_CALLERS_SINCE)
        elif data.agent_id and event.type != "agent.recovered":
            used = await self._usage.agent_callers(maker, data.agent_id, seconds=_CALLERS_SINCE)
        else:
            used = []
        return [it.caller or "anonymous" for it in used[:MOST_LISTED]]

    def _to_reply(self, webhook: WebhookRecord, progress: Progress) -> Webhook:
        state, reason = "active", None
        if not self._has_token(webhook):
            state, reason = "paused", _PAUSED
        elif webhook.disabled:
            state, reason = "disabled", _DISABLED
        elif progress.deliveries and not progress.deliveries[0].delivered:
            state, reason = "failing", progress.deliveries[0].error
        shown = {name: value for name, value in asdict(webhook).items() if name in Webhook.__struct_fields__}
        return Webhook(**shown, **progress._asdict(), state=state, reason=reason)


def _require_publisher(caller: Caller) -> None:
    if caller.role == "reader":
        raise Forbidden("Webhooks need a publisher's token or an admin's, and yours is a reader's.")


def _namespaces_for(caller: Caller, namespace: str | None) -> tuple[str, ...]:
    _require_publisher(caller)
    if namespace:
        if not caller.can_read(namespace):
            readable = ", ".join(sorted(caller.reads or ()))
            raise Forbidden(f"This token cannot read the namespace {namespace!r}. It can read: {readable}.")
        return (namespace,)
    if caller.writes is None:
        return (EVERY_NAMESPACE,)
    if not caller.writes:
        raise Forbidden("This token writes to no namespace. Name one that it can read as the webhook's `namespace`.")
    return tuple(sorted(caller.writes))


def _controls(caller: Caller, webhook: WebhookRecord) -> bool:
    if caller.role == "admin":
        return True
    is_own = (webhook.owner, webhook.role) == (caller.owner, caller.role)
    return is_own and _reads_all(caller, webhook.namespaces)


def _reads_all(caller: Caller, namespaces: tuple[str, ...]) -> bool:
    return all(map(caller.can_read, namespaces))


def _unknown() -> NotFound:
    # The id is not repeated: it may be the secret, pasted by mistake.
    return NotFound("No webhook of yours has that id. List the webhooks to find it.", code="unknown_webhook")
