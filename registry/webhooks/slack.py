"""Formats any number of events as one message for a Slack incoming webhook. Pure.

Text from a card goes only into `plain_text`, which Slack neither formats nor searches for mentions and links.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any
from urllib.parse import quote

from registry.cards.fields import shortened
from registry.protocol.webhooks import TEST_EVENT, EventData, WebhookEvent

# Slack takes 3,000 characters in a text, and 50 blocks in a message.
_MOST_CHARACTERS = 3000
_NAMED, _SHOWN_OF_A_TYPE, _SHOWN_AGENTS = 30, 3, 3
_MOST_BLOCKS = 50
_PLURALS = {
    "skill.unavailable": "skills have no live agent",
    "skill.failing": "skills fail every call",
    "agent.down": "agents are down",
    "agent.degraded": "agents are degraded",
    "approval.requested": "skills await approval",
    "credential.expiring": "credentials expire soon",
    "card.changed": "cards have changed",
    "skill.available": "skills are available again",
    "skill.working": "skills work again",
    "agent.recovered": "agents have recovered",
    TEST_EVENT: "tests",
}


def slack_message(events: Sequence[WebhookEvent]) -> dict[str, Any]:
    by_type = _latest_by_type(events)
    blocks: list[dict[str, Any]] = []
    headlines = []
    # Each type of event takes a block, and two more for each event that is shown.
    shown = min(_SHOWN_OF_A_TYPE, (_MOST_BLOCKS // max(1, len(by_type)) - 1) // 2)
    for event_type, group in by_type.items():
        headlines.append(f"{len(group):,} {_PLURALS[event_type]}." if len(group) > 1 else group[0].summary)
        if len(group) > 1:
            blocks.append({"type": "section", "text": _plain(f"{headlines[-1]}\n{_names(group)}")})
        for data in group[:shown]:
            blocks.append({"type": "section", "text": _plain("\n".join(_lines(data)))})
            if data.link:
                link = f"<{escape(quote(data.link, safe=':/?&=%+[]'), quote=False)}|Open in the console>"
                blocks.append({"type": "context", "elements": [{"type": "mrkdwn", "text": link, "verbatim": True}]})
    return {"text": _words_only(" ".join(headlines)), "blocks": blocks, "unfurl_links": False, "unfurl_media": False}


def _latest_by_type(events: Sequence[WebhookEvent]) -> dict[str, list[EventData]]:
    """Group the events by type, keeping only the latest for each skill or agent, with the most important first."""
    latest: dict[object, WebhookEvent] = {}
    for event in events:
        data, family = event.data, event.type.partition(".")[0]
        subject = (family, data.namespace, data.skill, data.agent_id, data.owner, data.credential)
        latest[id(event) if family == "card" else subject] = event
    groups = defaultdict(list)
    for event in sorted(latest.values(), key=lambda it: (not it.data.breaking, -len(it.data.callers))):
        groups[event.type].append(event.data)
    return {event_type: groups[event_type] for event_type in _PLURALS if event_type in groups}


def _names(group: Sequence[EventData]) -> str:
    counts = Counter(
        data.skill or data.credential or (data.agents and data.agents[0].name) or data.agent_id or "" for data in group
    )
    names = [shortened(name, 60) + (f" ({count:,})" if count > 1 else "") for name, count in counts.items()]
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")


def _lines(data: EventData) -> Iterator[str]:
    yield data.summary
    if data.breaking:
        yield f"This could break callers: {' '.join(data.breaking[:5])}"
    if data.flapping:
        yield "It keeps changing, so later changes are held back until it is steady."
    if data.callers:
        yield f"Used in the last day by {', '.join(shortened(caller, 60) for caller in data.callers)}."
    for agent in data.agents[:_SHOWN_AGENTS]:
        reason = f" {shortened(agent.reason, 300)}" if agent.reason else ""
        yield f"• {agent.name or agent.id} of {agent.owner}, at {shortened(agent.url)}, is {agent.condition}.{reason}"
    if more := len(data.agents[_SHOWN_AGENTS:]) + data.more_agents:
        yield f"• and {more:,} more"
    if data.skill and not data.agents:
        yield "Its agents have been removed or blocked, or no longer offer it."


def _plain(text: str) -> dict[str, Any]:
    escaped = escape(text, quote=False)
    if len(escaped) > _MOST_CHARACTERS:
        escaped = re.sub(r"&\w*$", "", escaped[: _MOST_CHARACTERS - 1]) + "…"
    return {"type": "plain_text", "text": escaped, "emoji": False}


def _words_only(text: str) -> str:
    """Strip a text down for the notification, in which Slack would make a link even of a bare domain name."""
    return " ".join(re.sub(r"[^\w\s,;.→-]|\.(?=[^\W\d])", " ", text).split())[:_MOST_CHARACTERS]
