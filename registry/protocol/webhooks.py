"""The requests and replies of /v1/webhooks, and the events that a webhook receives."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from registry.protocol.schemas import CardChanges, Name, NamespaceOrAll

# Most urgent first. Events that arise together are sent in this order.
EventType = Literal[
    "skill.unavailable",
    "skill.failing",
    "agent.down",
    "agent.degraded",
    "approval.requested",
    "credential.expiring",
    "card.changed",
    "skill.available",
    "skill.working",
    "agent.recovered",
]
WebhookFormat = Literal["json", "slack"]
TEST_EVENT = "webhook.test"


class WebhookRequest(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    url: Annotated[str, Meta(description="Where events are posted. It is never shown again.")]
    events: Annotated[list[EventType], Meta(max_length=100, description="Unset or empty, all.")] | None = None
    namespace: (
        Annotated[NamespaceOrAll, Meta(description="One that the token reads. Unset, all that it writes to.")] | None
    ) = None
    format: WebhookFormat = "json"
    name: Annotated[Name, Meta(description="What lists call it.")] | None = None


class Delivery(Struct, frozen=True):
    """A message, and the latest attempt to send it. Nothing of the receiver's reply is kept but its status."""

    at: datetime
    type: Annotated[str, Meta(description="The type of its event, or of the most urgent one.")]
    events: Annotated[int, Meta(description="How many events it held.")]
    delivered: bool
    status: int | None
    error: str | None
    event_id: Annotated[str, Meta(description="The id of its first event.")] = ""
    subject: Annotated[str, Meta(description="The summary of the event whose type it has.")] = ""
    attempts: int = 1


class Webhook(Struct, frozen=True, kw_only=True):
    id: str
    name: str | None
    owner: str
    namespaces: Annotated[tuple[str, ...], Meta(description="Those that it hears of. `*` is all.")]
    events: Annotated[tuple[str, ...], Meta(description="The types that it receives. Empty is all.")]
    format: str
    state: Annotated[str, Meta(description="`active`, `failing`, `paused` or `disabled`.")]
    reason: Annotated[str | None, Meta(description="Why it is not `active`, and what to do.")]
    created_at: datetime
    expires_at: Annotated[datetime | None, Meta(description="When its token expires, and it pauses.")]
    undelivered: Annotated[int, Meta(description="Events that wait to be sent.")]
    dropped: Annotated[int, Meta(description="Events that were given up, as too old or too many.")]
    deliveries: Annotated[list[Delivery], Meta(description="Its last messages, newest first.")]


class NewWebhook(Webhook, frozen=True, kw_only=True):
    secret: Annotated[str, Meta(description="The key of its signatures. It is shown once.")]


class AffectedAgent(Struct, frozen=True):
    id: str
    name: str | None
    url: str
    owner: str
    condition: str
    reason: str | None


class EventData(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A field that does not apply to the event's type is left out."""

    summary: str
    namespace: str | None = None
    skill: str | None = None
    agent_id: str | None = None
    owner: str | None = None
    credential: str | None = None
    agents: tuple[AffectedAgent, ...] = ()
    more_agents: int = 0
    callers: tuple[str, ...] = ()
    flapping: bool = False
    changes: CardChanges | None = None
    breaking: tuple[str, ...] = ()
    link: str | None = None


class WebhookEvent(Struct, frozen=True):
    type: str
    timestamp: datetime
    data: EventData
