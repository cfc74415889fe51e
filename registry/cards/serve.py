"""Renders a card as clean A2A 1.0."""

from collections.abc import Sequence
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from registry.calling.a2a.reading import JsonObject
from registry.cards.model import CAPABILITIES, Card, Parsed
from registry.cards.skill_schemas import narrowed_extensions
from registry.protocol.schemas import Endpoint, Report, Skill


def to_a2a(card: Card, interfaces: Sequence[Endpoint]) -> dict[str, Any]:
    """Return the card as new A2A 1.0 JSON with these interfaces. Signatures are dropped: they would not match."""
    capabilities: JsonObject = {name: name in card.capabilities for name in CAPABILITIES}
    if card.extensions:
        capabilities["extensions"] = to_builtins(narrowed_extensions(card))
    security = dict(card.skill_security)
    return {
        "name": card.name,
        "description": card.description,
        "version": card.version,
        "supportedInterfaces": [_interface(interface) for interface in dict.fromkeys(map(_callable, interfaces))],
        "capabilities": capabilities,
        "defaultInputModes": list(card.input_modes),
        "defaultOutputModes": list(card.output_modes),
        "skills": [_skill(skill, card, security.get(skill.id)) for skill in card.skills],
        **to_builtins(card.extra),
    }


def to_report(parsed: Parsed) -> Report:
    """Report on a card from its bytes alone. No keys are fetched, so a signature is `unverifiable`."""
    card = parsed.card
    return Report(
        valid=card is not None,
        dialect=parsed.dialect,
        card=to_a2a(card, card.interfaces) if card else None,
        problems=list(parsed.problems),
        signature="unverifiable" if card and card.signed else "none",
    )


def _callable(interface: Endpoint) -> Endpoint:
    # The official SDK refuses any version below 0.3, though its 0.3 requests are the ones that a 0.2 agent expects.
    return replace(interface, protocol_version="0.3") if interface.protocol_version in ("0.1", "0.2") else interface


def _interface(interface: Endpoint) -> JsonObject:
    served = {"url": interface.url, "protocolBinding": interface.binding, "protocolVersion": interface.protocol_version}
    return served | {"tenant": interface.tenant} if interface.tenant else served


def _skill(skill: Skill, card: Card, requirements: list[JsonObject] | None) -> JsonObject:
    served: JsonObject = {
        "id": skill.id,
        "name": skill.name,
        "description": skill.description,
        "tags": list(skill.tags),
    }
    if skill.examples:
        served["examples"] = list(skill.examples)
    if skill.input_modes != card.input_modes:
        served["inputModes"] = list(skill.input_modes)
    if skill.output_modes != card.output_modes:
        served["outputModes"] = list(skill.output_modes)
    if requirements:
        served["securityRequirements"] = to_builtins(requirements)
    return served
