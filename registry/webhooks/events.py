"""What an event says, and which webhooks hear of it. Pure."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from msgspec.structs import replace

from registry.cards import Card
from registry.cards.changes import diff, summarize
from registry.cards.fields import shortened
from registry.domain.alerts import DEGRADED, DOWN, OK
from registry.domain.approval import spelled_identity
from registry.domain.entry import Entry
from registry.domain.records import CardRecord, WebhookRecord
from registry.protocol.schemas import EVERY_NAMESPACE, CardChanges
from registry.protocol.webhooks import TEST_EVENT, AffectedAgent, EventData, WebhookEvent
from registry.webhooks.monitor import Announcement

MOST_LISTED = 20
_TEXTS_OF_CHANGES = ("skills_added", "skills_removed", "skills_changed", "name", "version", "other_fields")
_WORKING = "working"
_FOR_OWNERS = ("approval.requested", "credential.expiring")  # and for admins
_WORDING = {
    ("skill", DOWN): ("skill.unavailable", "The skill {name} in {namespace} has no live agent."),
    ("skill", OK): ("skill.available", "The skill {name} in {namespace} is available again."),
    ("skill", DEGRADED): ("skill.failing", "The skill {name} in {namespace} has live agents, but its calls fail."),
    ("skill", _WORKING): ("skill.working", "A call to the skill {name} in {namespace} has succeeded again."),
    ("agent", DOWN): ("agent.down", "The agent {name} in {namespace} is down."),
    ("agent", DEGRADED): ("agent.degraded", "The agent {name} in {namespace} is degraded."),
    ("agent", OK): ("agent.recovered", "The agent {name} in {namespace} has recovered."),
    ("approval", DOWN): ("approval.requested", "The skill {name} of {owner} in {namespace} awaits approval."),
}


def events_of(announcement: Announcement, cards: Mapping[str, CardRecord], at: datetime) -> list[WebhookEvent]:
    """Return the events for an announcement, with links that are only paths.

    `cards` holds the previous version of a changed card, if that is still stored.
    """
    before, alert, entries = announcement
    subject = alert.subject
    fields: dict[str, Any] = {
        "agents": tuple(map(_affected, entries[:MOST_LISTED])),
        "more_agents": len(entries[MOST_LISTED:]),
        "flapping": alert.is_flapping,
    }
    if subject.is_expiry:
        (credential, warning), agent_id = alert.names, entries[0].record.id
        summary = f"The credential {credential} of {subject.owner} needs replacing. {warning}"
        fields |= {"namespace": subject.namespace, "owner": subject.owner, "link": f"/agents/{agent_id}"}
        return [WebhookEvent("credential.expiring", at, EventData(summary=summary, credential=credential, **fields))]
    if subject.kind in ("skill", "approval"):
        name, namespace, owner = alert.names[0], subject.namespace, subject.owner or None
        skill_page = f"/skills?{urlencode({'q': name[:100], 'namespace': namespace})}"
        fields |= {"skill": name, "link": "/approvals" if owner else skill_page}
    else:
        entry, record = entries[0], entries[0].record
        name, namespace, owner = entry.card.name if entry.card else record.id, record.namespace, record.owner
        fields |= {"agent_id": record.id, "link": f"/agents/{record.id}"}
    fields |= {"namespace": namespace, "owner": owner}

    if subject.kind != "card":
        names = {"name": shortened(name), "namespace": namespace, "owner": owner}
        worded = (_WORDING[subject.kind, state] for state in _news(subject.kind, before.announced, alert.announced))
        return [WebhookEvent(type, at, EventData(summary=text.format(**names), **fields)) for type, text in worded]
    summary = f"The card of {shortened(name)} in {namespace} has changed."
    if (stored := cards.get(before.announced)) and (new := entries[0].card):
        old = _without(stored.card, {*before.names, *alert.names})  # withheld skills are left out of the comparison
        if (changes := diff(old, new)) == CardChanges():
            return []
        fields |= {"changes": _abridged(changes), "breaking": changes.breaking}
        summary = f"{summary} {summarize(changes)}."
    return [WebhookEvent("card.changed", at, EventData(summary=summary, **fields))]


def trial_event(webhook: WebhookRecord, now: datetime) -> WebhookEvent:
    summary = f"This is a test of the webhook {webhook.name or webhook.id}."
    return WebhookEvent(TEST_EVENT, now, EventData(summary=summary, link="/"))


def is_for(webhook: WebhookRecord, event: WebhookEvent) -> bool:
    if webhook.events and event.type not in webhook.events:
        return False
    if event.type in _FOR_OWNERS and webhook.role != "admin" and webhook.owner != event.data.owner:
        return False
    return EVERY_NAMESPACE in webhook.namespaces or event.data.namespace in webhook.namespaces


def addressed(event: WebhookEvent, console_url: str, callers: Collection[str] = ()) -> WebhookEvent:
    """Return the event as one webhook gets it, with a full link and the callers that it may see."""
    link = f"{console_url.rstrip('/')}{event.data.link}"
    return replace(event, data=replace(event.data, link=link, callers=tuple(callers)))


def _news(kind: str, before: str, after: str) -> list[str]:
    """Return the states to announce for a change. For a skill, each kind of bad news has its own good news."""
    if (kind, before, after) == ("skill", DEGRADED, OK):
        return [_WORKING]
    return [OK, DEGRADED] if (kind, before, after) == ("skill", DOWN, DEGRADED) else [after]


def _affected(entry: Entry) -> AffectedAgent:
    record, name = entry.record, shortened(entry.card.name) if entry.card else None
    return AffectedAgent(record.id, name, record.url, record.owner, entry.condition, entry.reason)


def _abridged(changes: CardChanges) -> CardChanges:
    """Shorten the lists of changes, which can be far too large for an event. The summary has the full counts."""
    lists = {name: getattr(changes, name) for name in _TEXTS_OF_CHANGES}
    return replace(changes, **{name: tuple(map(shortened, it[:MOST_LISTED])) for name, it in lists.items() if it})


def _without(card: Card, withheld: Collection[str]) -> Card:
    skills = (it for it in card.skills if it.id not in withheld and spelled_identity(it) not in withheld)
    return replace(card, skills=tuple(skills))
