"""A skill's card, which clients of A2A 1.0 and of 0.3 both accept."""

from typing import Any

from msgspec.structs import replace

from registry.cards import Card, to_a2a
from registry.protocol.bearer import bearer_security
from registry.protocol.schemas import Endpoint, Skill


def skill_card(card: Card, skill: Skill, url: str) -> dict[str, Any]:
    """Build a skill's card from one replica's card, leaving out that replica's location and credentials."""
    shown = Card(
        name=skill.name or skill.id,
        description=skill.description or card.description,
        version=card.version,
        skills=(replace(skill, name=skill.name or skill.id),),
        input_modes=skill.input_modes,
        output_modes=skill.output_modes,
        capabilities=("streaming", "pushNotifications"),
        extensions=card.extensions,
    )
    return to_a2a(shown, [Endpoint(url, "JSONRPC", version) for version in ("1.0", "0.3")]) | {
        **bearer_security("token"),
        # For 0.3 clients.
        "url": url,
        "preferredTransport": "JSONRPC",
        "protocolVersion": "0.3",
    }
