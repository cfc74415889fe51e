"""What changed between two versions of a card."""

from registry.cards.fields import one_line
from registry.cards.model import Card
from registry.protocol.a2a.reading import JsonObject
from registry.protocol.schemas import CardChanges


def diff(old: Card | None, new: Card) -> CardChanges:
    """Skills are matched by id. A first card adds all of its skills and changes nothing else."""
    if old is None:
        return CardChanges(skills_added=tuple(skill.id for skill in new.skills))
    before, after = _skills(old), _skills(new)
    endpoint = _pair(_endpoint(old), _endpoint(new))
    old_fields, new_fields = _other_fields(old), _other_fields(new)
    others = [key for key in old_fields | new_fields if old_fields.get(key) != new_fields.get(key)]
    if old.interfaces[1:] != new.interfaces[1:] or (old.interfaces != new.interfaces and not endpoint):
        others.append("supportedInterfaces")
    return CardChanges(
        skills_added=tuple(key for key in after if key not in before),
        skills_removed=tuple(key for key in before if key not in after),
        skills_changed=tuple(key for key in after if key in before and before[key] != after[key]),
        name=_pair(old.name, new.name),
        version=_pair(old.version, new.version),
        endpoint=endpoint,
        other_fields=tuple(others),
    )


def summarize(changes: CardChanges) -> str:
    """One short line, such as `Version 2.0 → 2.1; added skill refund`."""
    pairs = {"name": changes.name, "version": changes.version, "endpoint": changes.endpoint}
    skills = {"added": changes.skills_added, "removed": changes.skills_removed, "changed": changes.skills_changed}
    parts = [f"{field} {_short(pair[0])} → {_short(pair[1])}" for field, pair in pairs.items() if pair]
    parts += [f"{verb} {'skill' if len(ids) == 1 else 'skills'} {_some(ids)}" for verb, ids in skills.items() if ids]
    if changes.other_fields:
        parts.append(f"changed {_some(changes.other_fields)}")
    line = "; ".join(parts) or "no change that affects callers"
    return line[0].upper() + line[1:]


def _skills(card: Card) -> JsonObject:
    security = dict(card.skill_security)
    return {skill.id: (skill, security.get(skill.id)) for skill in card.skills}


def _endpoint(card: Card) -> str:
    return card.interfaces[0].url if card.interfaces else ""


def _other_fields(card: Card) -> JsonObject:
    return {
        "description": card.description,
        "capabilities": (card.capabilities, card.extensions),
        "defaultInputModes": card.input_modes,
        "defaultOutputModes": card.output_modes,
        "signatures": card.signed,
        **card.extra,
    }


def _pair(old: str, new: str) -> tuple[str, str] | None:
    return None if old == new else (old, new)


def _short(text: str) -> str:
    return one_line(text if len(text) <= 60 else text[:59] + "…") or "none"


def _some(names: tuple[str, ...]) -> str:
    return ", ".join(map(_short, names[:3])) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
