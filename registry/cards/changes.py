"""What changed between two versions of a card."""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

import msgspec

from registry.calling.a2a.reading import JsonObject
from registry.cards.breaking import breaking_changes
from registry.cards.fields import shortened
from registry.cards.model import Card
from registry.cards.skill_schemas import without_schemas
from registry.protocol.schemas import CardChanges, ChangedValue

_MOST_VALUES, _LONGEST_VALUE, _CONTEXT = 20, 300, 40


def diff(old: Card | None, new: Card) -> CardChanges:
    """Compare two cards, matching skills by id. A first card adds all of its skills and changes nothing else."""
    if old is None:
        return CardChanges(skills_added=tuple(skill.id for skill in new.skills))
    before, after = _skills(old), _skills(new)
    endpoint = _pair(_endpoint(old), _endpoint(new))
    old_fields, new_fields = _other_fields(old), _other_fields(new)
    others = [key for key in old_fields | new_fields if old_fields.get(key) != new_fields.get(key)]
    if old.interfaces[1:] != new.interfaces[1:] or (old.interfaces != new.interfaces and not endpoint):
        others.append("supportedInterfaces")
        old_fields["supportedInterfaces"], new_fields["supportedInterfaces"] = old.interfaces, new.interfaces
    return CardChanges(
        skills_added=tuple(key for key in after if key not in before),
        skills_removed=tuple(key for key in before if key not in after),
        skills_changed=tuple(key for key in after if key in before and before[key] != after[key]),
        name=_pair(old.name, new.name),
        version=_pair(old.version, new.version),
        endpoint=endpoint,
        other_fields=tuple(others),
        values=tuple(islice(_changed_values({None: old_fields} | before, {None: new_fields} | after), _MOST_VALUES)),
        breaking=breaking_changes(old, new),
    )


def summarize(changes: CardChanges) -> str:
    """Return one short line, such as `Version 2.0 → 2.1; added skill refund`."""
    pairs = {"name": changes.name, "version": changes.version, "endpoint": changes.endpoint}
    skills = {"added": changes.skills_added, "removed": changes.skills_removed, "changed": changes.skills_changed}
    parts = [f"{field} {_short(pair[0])} → {_short(pair[1])}" for field, pair in pairs.items() if pair]
    parts += [f"{verb} {'skill' if len(ids) == 1 else 'skills'} {_some(ids)}" for verb, ids in skills.items() if ids]
    if changes.other_fields:
        parts.append(f"changed {_some(changes.other_fields)}")
    line = "; ".join(parts) or "no change that affects callers"
    return line[0].upper() + line[1:]


def _changed_values(
    before: dict[str | None, JsonObject], after: dict[str | None, JsonObject]
) -> Iterator[ChangedValue]:
    """Yield each field that differs. The mappings hold each skill's fields by its id, and the card's own under None."""
    for skill in filter(before.__contains__, after):
        for field in before[skill] | after[skill]:
            old, new = before[skill].get(field), after[skill].get(field)
            if old != new:
                yield ChangedValue(skill, field, *_excerpts(_text(old), _text(new)))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode() if value else ""


def _excerpts(old: str, new: str) -> list[str]:
    """Shorten two long texts to the part where they begin to differ."""
    same = sum(takewhile(bool, map(str.__eq__, old, new)))
    start = max(0, same - _CONTEXT) if max(len(old), len(new)) > _LONGEST_VALUE else 0
    end = start + _LONGEST_VALUE
    return ["…" * bool(start) + text[start:end] + "…" * (len(text) > end) for text in (old, new)]


def _skills(card: Card) -> JsonObject:
    security = dict(card.skill_security)
    return {skill.id: msgspec.structs.asdict(skill) | {"security": security.get(skill.id)} for skill in card.skills}


def _endpoint(card: Card) -> str:
    return card.interfaces[0].url if card.interfaces else ""


def _other_fields(card: Card) -> JsonObject:
    return {
        "description": card.description,
        "capabilities": (*sorted(card.capabilities), *map(without_schemas, card.extensions)),
        "defaultInputModes": card.input_modes,
        "defaultOutputModes": card.output_modes,
        "signatures": card.signed,
        **card.extra,
    }


def _pair(old: str, new: str) -> tuple[str, str] | None:
    return None if old == new else (old, new)


def _short(text: str) -> str:
    return shortened(text, 60) or "none"


def _some(names: tuple[str, ...]) -> str:
    return ", ".join(map(_short, names[:3])) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
