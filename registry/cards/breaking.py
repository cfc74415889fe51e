"""Finds breaking changes: what callers could rely on in one version of a card, and cannot in the next."""

from collections.abc import Iterator
from itertools import islice

from registry.calling.a2a.reading import JsonObject
from registry.cards.fields import shortened
from registry.cards.json_schema import size_of_schema
from registry.cards.model import Card
from registry.cards.outline import MEMBERS, choices_of, outline, type_names, types_of
from registry.protocol.schemas import Skill, skill_identity, spelled_identity

_MOST_SENTENCES = 20
_JSON_TYPES = {dict: "object", list: "array", str: "string", float: "number", int: "integer", bool: "boolean"}
_MOST_COMPARED_BYTES = 524_288  # limits the schemas compared, since other writes wait for the comparison


def breaking_changes(old: Card, new: Card) -> tuple[str, ...]:
    """Describe the first few breaking changes, each in a sentence."""
    return tuple(islice(_of_card(old, new), _MOST_SENTENCES))


def _of_card(old: Card, new: Card) -> Iterator[str]:
    for binding, version in sorted(_interfaces(old) - _interfaces(new)):
        yield f"The interface {shortened(binding)} {shortened(version)} has gone."
    for capability in sorted(set(old.capabilities) - set(new.capabilities)):
        yield f"The capability {shortened(capability)} has gone."
    skills, compared = {skill_identity(skill): skill for skill in new.skills}, 0
    for was in old.skills:
        name = f"The skill {shortened(spelled_identity(was))}"
        if not (skill := skills.get(skill_identity(was))):
            yield f"{name} has gone."
            continue
        yield from (f"{name} {change}." for change in _of_modes(was, skill))
        if _schemas(was) != _schemas(skill):
            compared += sum(map(size_of_schema, (*_schemas(was), *_schemas(skill))))
            changes = _of_schemas(was, skill) if compared <= _MOST_COMPARED_BYTES else ["has too much new to compare"]
            yield from (f"{name} {change}." for change in changes)


def _interfaces(card: Card) -> set[tuple[str, str]]:
    return {(interface.binding, interface.protocol_version) for interface in card.interfaces}


def _schemas(skill: Skill) -> tuple[JsonObject | None, JsonObject | None]:
    return skill.input_schema, skill.output_schema


def _of_modes(was: Skill, skill: Skill) -> Iterator[str]:
    for mode in sorted(set(was.input_modes) - set(skill.input_modes)):
        yield f"no longer takes {shortened(mode)}"
    for mode in sorted(set(was.output_modes) - set(skill.output_modes)):
        yield f"no longer gives {shortened(mode)}"
    before, after = ({file.name: file.required for file in version.file_inputs} for version in (was, skill))
    for name in sorted(before.keys() - after.keys()):
        yield f"no longer takes the file `{shortened(name)}`"
    for name in after:
        if after[name] and not before.get(name):
            yield f"now requires the file `{shortened(name)}`"


def _of_schemas(was: Skill, skill: Skill) -> Iterator[str]:
    for side, old, new in zip(("input", "output"), _schemas(was), _schemas(skill), strict=True):
        if old is not None and new is None:
            yield f"no longer has an {side} schema"
        elif new is not None and old != new and (old is not None or side == "input"):
            # A skill's first input schema changes its tool's arguments, so what it requires counts too.
            after = outline(new)
            before = {key: after[key] for key in after.keys() & {"type"}} if old is None else outline(old)
            yield from _of_field(before, after, side, "")


def _of_field(old: JsonObject, new: JsonObject, side: str, path: str) -> Iterator[str]:
    """Yield the breaking changes in one field: an input that now allows less, or an output that now allows more."""
    is_input, field = side == "input", _named(side, path)
    narrow, wide = (old, new) if is_input else (new, old)
    if not _possible_types(narrow) <= types_of(wide):
        yield f"now {'takes' if is_input else 'gives'} {field} as {_in_words(new)}, not as {_in_words(old)}"
        return
    if "enum" in wide and "enum" not in narrow:
        yield f"now takes only some values for {field}" if is_input else f"may now give any value for {field}"
    elif "enum" in wide and (values := sorted(choices_of(narrow).keys() - choices_of(wide).keys())):
        listed = shortened(b", ".join(values).decode())
        yield f"no longer takes {listed} for {field}" if is_input else f"may now give {listed} for {field}"
    before, after = old.get("properties", {}), new.get("properties", {})
    was_required, is_required = set(old.get("required", ())), set(new.get("required", ()))
    for name in sorted({*before, *was_required, *is_required}):
        inner = f"{path}.{name}" if path else name
        if name in before and name not in after:
            yield f"no longer {'takes' if is_input else 'gives'} {_named(side, inner)}"
            continue
        if is_input and name in is_required and name not in was_required:
            yield f"now requires {_named(side, inner)}"
        if not is_input and name in was_required and name not in is_required:
            yield f"may now leave out {_named(side, inner)}"
        if name in before:
            yield from _of_field(before[name], after[name], side, inner)
    for keyword, kind in MEMBERS.items():
        if kind in types_of(narrow) and keyword in wide and (kind == "array" or keyword in narrow):
            inner = f"{path}[]" if kind == "array" else f"{path}.*".lstrip(".")
            yield from _of_field(old.get(keyword, {}), new.get(keyword, {}), side, inner)


def _possible_types(outlined: JsonObject) -> frozenset[str]:
    """An `enum` allows only the types of its values."""
    listed = {_JSON_TYPES.get(type(value), "null") for value in outlined.get("enum", ())}
    return types_of(outlined) & listed or types_of(outlined)


def _named(side: str, path: str) -> str:
    return f"the {side} `{shortened(path)}`" if path else f"its {side}"


def _in_words(outlined: JsonObject) -> str:
    return " or ".join(type_names(_possible_types(outlined))) if outlined.keys() & {"type", "enum"} else "any type"
