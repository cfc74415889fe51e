"""What webhooks keep outside the change log: their URLs and secrets, the alerts, the outbox and the last deliveries."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import asdict, replace
from sqlalchemy import ColumnElement, func, or_, select
from sqlalchemy.ext.asyncio import AsyncConnection

from registry.domain.alerts import Alert, Subject
from registry.domain.records import CardRecord, WebhookRecord, digest
from registry.protocol.webhooks import Delivery, WebhookEvent
from registry.settings import MIB
from registry.store.cards import load_cards
from registry.store.database import Database
from registry.store.tables import alerts, notifier, outbox, receivers, webhooks

LEASE_SECONDS = 3.0
_DELIVERIES_KEPT = 20
_BYTES_AT_ONCE = 8 * MIB


class Receiver(NamedTuple):
    url: str
    secret: str


class Queued(NamedTuple):
    id: str
    event: WebhookEvent
    queued_at: float
    owner: str  # owners take turns in a webhook's queue

    @classmethod
    def of(cls, event: WebhookEvent, now: float, owner: str = "") -> "Queued":
        return cls(f"msg_{secrets.token_hex(12)}", event, now, owner)


class Progress(NamedTuple):
    undelivered: int = 0
    dropped: int = 0
    deliveries: Sequence[Delivery] = ()


class NotifierState(NamedTuple):
    sequence: int  # grows with each save, and orders the outbox
    has_baseline: bool


async def count_webhooks(connection: AsyncConnection, owner: str) -> int:
    return await connection.scalar(select(func.count()).where(webhooks.c.owner == owner)) or 0


async def add_webhook(connection: AsyncConnection, webhook: WebhookRecord, receiver: Receiver) -> None:
    if not await connection.scalar(select(webhooks.c.id).limit(1)):
        # There was no webhook, so the alerts have not been kept up to date.
        await connection.execute(alerts.delete())
        await connection.execute(notifier.update().values(sequence=notifier.c.sequence + 1, has_baseline=False))
    await connection.execute(webhooks.insert(), asdict(webhook))
    await connection.execute(
        receivers.insert(), {"id": webhook.id, "dropped": 0, "deliveries": [], **receiver._asdict()}
    )


class WebhookStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def hold_lease(self, holder: str, now: float) -> int | None:
        """Take or renew the notifier's lease. Return the stored sequence, or None if another process has the lease."""
        is_free = or_(notifier.c.holder == holder, notifier.c.held_until <= now)
        take = notifier.update().where(is_free).values(holder=holder, held_until=now + LEASE_SECONDS)
        async with self._database.statement() as connection:
            sequence: int | None = await connection.scalar(take.returning(notifier.c.sequence))
        return sequence

    async def release_lease(self, holder: str) -> None:
        async with self._database.statement() as connection:
            await connection.execute(notifier.update().where(notifier.c.holder == holder).values(held_until=0))

    async def has_baseline(self) -> bool:
        async with self._database.read() as connection:
            return bool(await connection.scalar(select(notifier.c.has_baseline)))

    async def load_alerts(self) -> tuple[NotifierState, list[Alert]]:
        loaded: list[Alert] = []
        async with self._database.snapshot() as connection:
            state = (await connection.execute(select(notifier.c.sequence, notifier.c.has_baseline))).one()
            async for part in (await connection.stream_scalars(select(alerts.c.alert))).partitions(1000):
                loaded += part
        return NotifierState(*state), loaded

    async def cards(self, digests: Collection[str]) -> dict[str, CardRecord]:
        async with self._database.read() as connection:
            return await load_cards(self._database, connection, digests)

    async def save(
        self,
        holder: str,
        was: NotifierState,
        changed: Mapping[Subject, Alert | None],
        queued: Mapping[str, Sequence[Queued]],
        *,
        has_baseline: bool,
    ) -> NotifierState | None:
        """Store alerts and their events together.

        Return None, and store nothing, if the stored state is no longer `was`. That means that another process has
        taken over, or that the database has been restored.
        """
        state = NotifierState(was.sequence + 1 + max(map(len, queued.values()), default=0), has_baseline)
        by_id = {digest(msgspec.json.encode(subject))[:32]: alert for subject, alert in changed.items()}
        async with self._database.write() as (connection, _):
            unchanged = notifier.update().where(notifier.c.holder == holder, notifier.c.sequence == was.sequence)
            if not (await connection.execute(unchanged.values(state._asdict()))).rowcount:
                return None
            await connection.execute(alerts.delete().where(self._database.among(alerts.c.id, by_id)))
            if rows := [{"id": id, "alert": alert} for id, alert in by_id.items() if alert]:
                await connection.execute(alerts.insert(), rows)
            if queued:
                await self._enqueue(connection, queued, was.sequence)
        return state

    async def receiver(self, webhook_id: str) -> Receiver | None:
        query = select(receivers.c.url, receivers.c.secret).where(receivers.c.id == webhook_id)
        async with self._database.read() as connection:
            row = (await connection.execute(query)).first()
        return Receiver(*row) if row else None

    async def undelivered(self, webhook_id: str, limit: int | None) -> list[Queued]:
        """Return the next events to deliver.

        Owners take turns, starting with the one that has the fewest events. Each owner's events come oldest first.
        """
        place = func.row_number().over(partition_by=outbox.c.owner, order_by=outbox.c.sequence).label("place")
        backlog = func.count().over(partition_by=outbox.c.owner).label("backlog")
        ranked = (
            select(outbox.c.id, place, backlog, outbox.c.sequence).where(outbox.c.webhook_id == webhook_id).subquery()
        )
        size = select(func.length(outbox.c.event)).where(outbox.c.id == ranked.c.id).scalar_subquery()
        in_turn = select(ranked.c.id, size).order_by(ranked.c.place, ranked.c.backlog, ranked.c.sequence).limit(limit)
        async with self._database.read() as connection:
            ids, total = [], 0
            for id, length in await connection.execute(in_turn):
                if total < _BYTES_AT_ONCE:
                    ids.append(id)
                    total += length
            whole = select(*outbox.c[Queued._fields]).where(self._database.among(outbox.c.id, ids))
            found = {row.id: Queued(*row) for row in await connection.execute(whole)} if ids else {}
        return [found[id] for id in ids if id in found]

    async def record(self, webhook_id: str, deliveries: Sequence[Delivery], delivered: Collection[str] = ()) -> None:
        """Record each event's latest attempt, given oldest first, and take the delivered events out of the outbox."""
        is_this_webhook = receivers.c.id == webhook_id
        async with self._database.write() as (connection, _):
            kept = await connection.scalar(select(receivers.c.deliveries).where(is_this_webhook)) or []
            for delivery in deliveries:
                tried = sum(earlier.attempts for earlier in kept if earlier.event_id == delivery.event_id)
                others = [earlier for earlier in kept if earlier.event_id != delivery.event_id]
                kept = [replace(delivery, attempts=tried + 1), *others][:_DELIVERIES_KEPT]
            await connection.execute(receivers.update().where(is_this_webhook).values(deliveries=kept))
            await connection.execute(outbox.delete().where(self._database.among(outbox.c.id, delivered)))

    async def drop_older(self, webhook_id: str, cutoff: float) -> None:
        async with self._database.write() as (connection, _):
            await _drop(connection, webhook_id, outbox.c.queued_at < cutoff)

    async def progress(self, webhook_ids: Collection[str]) -> defaultdict[str, Progress]:
        waiting = select(func.count()).where(outbox.c.webhook_id == receivers.c.id).scalar_subquery()
        query = select(receivers.c.id, waiting, receivers.c.dropped, receivers.c.deliveries)
        async with self._database.read() as connection:
            rows = await connection.execute(query.where(self._database.among(receivers.c.id, webhook_ids)))
        return defaultdict(Progress, {id: Progress(*rest) for id, *rest in rows})

    async def _enqueue(self, connection: AsyncConnection, queued: Mapping[str, Sequence[Queued]], first: int) -> None:
        among = self._database.among
        remaining = await connection.scalars(select(webhooks.c.id).where(among(webhooks.c.id, queued)))
        rows = [
            {"webhook_id": id, "sequence": sequence, "type": item.event.type, **item._asdict()}
            for id in remaining
            for sequence, item in enumerate(queued[id], first)
        ]
        if rows:
            await connection.execute(outbox.insert(), rows)
        most = self._database.settings.max_undelivered_events
        counts = select(outbox.c.webhook_id, func.count()).where(among(outbox.c.webhook_id, queued))
        for id, count in await connection.execute(counts.group_by(outbox.c.webhook_id).having(func.count() > most)):
            # The owner with the most events loses its oldest. Events about skills are kept longest, since they tell
            # what callers can no longer do.
            by_worth = (outbox.c.type.startswith("skill.").desc(), outbox.c.sequence.desc())
            place = func.row_number().over(partition_by=outbox.c.owner, order_by=by_worth)
            excess = select(outbox.c.id).where(outbox.c.webhook_id == id).order_by(place.desc()).limit(count - most)
            await _drop(connection, id, outbox.c.id.in_(excess))


async def _drop(connection: AsyncConnection, webhook_id: str, which: ColumnElement[bool]) -> None:
    dropped = (await connection.execute(outbox.delete().where(outbox.c.webhook_id == webhook_id, which))).rowcount
    counted = receivers.update().where(receivers.c.id == webhook_id).values(dropped=receivers.c.dropped + dropped)
    await connection.execute(counted)
