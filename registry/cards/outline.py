"""A schema's outline: its fields and their types, with references followed and alternatives merged.

An outline is itself a JSON Schema. It has only `type`, `enum`, `properties`, `required`, `description` and the schema
of an array's or a map's members, so it is simple to compare, and quick for anyone to check a value against.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import msgspec

from registry.calling.a2a.reading import JsonObject
from registry.cards.json_schema import reference_targets, size_of_schema

MEMBERS = {"items": "array", "additionalProperties": "object"}  # keywords, and the type whose members each describes

_EXCEPTED_BY = {"items": "prefixItems", "additionalProperties": "patternProperties"}
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_MOST_LEVELS = 16
_MOST_GROWTH, _SPARE_BYTES = 4, 2048  # references to references can double a schema at each level


def outline(schema: JsonObject) -> JsonObject:
    """Return a schema's outline. Where the schema is recursive or would grow too large, the outline allows anything."""
    return _Outliner(schema).outline(schema, ())


def types_of(outlined: JsonObject) -> frozenset[str]:
    """Return the JSON types that an outline allows. `number` includes `integer`."""
    written = outlined.get("type", _TYPES)
    types = frozenset([written] if isinstance(written, str) else written)
    return types | {"integer"} if "number" in types else types


def type_names(types: frozenset[str]) -> list[str]:
    return [name for name in _TYPES if name in types and not (name == "integer" and "number" in types)]


def choices_of(outlined: JsonObject) -> dict[bytes, Any]:
    """Return the values of an outline's `enum`, keyed by their JSON."""
    return {msgspec.json.encode(value, order="sorted"): value for value in outlined.get("enum", ())}


class _Outliner:
    def __init__(self, schema: JsonObject) -> None:
        self._targets = reference_targets(schema)
        self._bytes_left = _MOST_GROWTH * size_of_schema(schema) + _SPARE_BYTES

    def outline(self, schema: Any, enclosing: tuple[int, ...]) -> JsonObject:
        self._bytes_left -= 4
        if not isinstance(schema, dict) or id(schema) in enclosing or len(enclosing) > _MOST_LEVELS:
            return {}
        if self._bytes_left < 0:
            return {}
        enclosing = (*enclosing, id(schema))
        own = _own_keywords(schema)
        properties = _typed(schema, "properties", dict)
        self._bytes_left -= size_of_schema(own) + sum(len(name) + 1 for name in properties)
        if properties:
            own["properties"] = {name: self.outline(item, enclosing) for name, item in properties.items()}
        for keyword in MEMBERS:
            if isinstance(schema.get(keyword), dict) and _EXCEPTED_BY[keyword] not in schema:
                own[keyword] = self.outline(schema[keyword], enclosing)
        referred = [self._targets.get(str(schema["$ref"]))] if "$ref" in schema else []
        parts = [own, *(self.outline(part, enclosing) for part in (*referred, *_typed(schema, "allOf", list)))]
        for keyword in ("anyOf", "oneOf"):
            if branches := _typed(schema, keyword, list):
                parts.append(_any_of([self.outline(branch, enclosing) for branch in branches]))
        return _all_of(parts)


def _typed(schema: JsonObject, keyword: str, kind: type) -> Any:
    """Return a keyword's value, or an empty one if its type is wrong. Validation skips other dialects' keywords."""
    return value if isinstance(value := schema.get(keyword), kind) else kind()


def _own_keywords(schema: JsonObject) -> JsonObject:
    written = schema.get("type")
    own = {
        "description": _typed(schema, "description", str),
        "enum": [schema["const"]] if "const" in schema else _typed(schema, "enum", list),
        "required": [name for name in _typed(schema, "required", list) if isinstance(name, str)],
    }
    types = [name for name in _TYPES if name in (written if isinstance(written, list) else [written])]
    return _assembled(frozenset(types), own)


def _all_of(parts: list[JsonObject]) -> JsonObject:
    if len(parts) == 1:
        return parts[0]
    required = dict.fromkeys(name for part in parts for name in part.get("required", ()))
    merged = _merged(parts, _all_of) | {"required": list(required), "enum": _first(parts, "enum")}
    return _assembled(reduce(frozenset.intersection, map(types_of, parts)), merged)


def _any_of(branches: list[JsonObject]) -> JsonObject:
    if len(branches) == 1:
        return branches[0]
    merged = _merged(branches, _any_of)
    for keyword, kind in MEMBERS.items():
        if any(kind in types_of(branch) and keyword not in branch for branch in branches):
            merged[keyword] = None  # that branch allows any member
    if objects := [branch for branch in branches if "object" in types_of(branch)]:
        shared = set.intersection(*(set(branch.get("required", ())) for branch in objects))
        merged["required"] = [name for name in objects[0].get("required", ()) if name in shared]
    listed = [{"enum": [None]} if branch.get("type") == "null" else branch for branch in branches]
    if any("enum" in branch for branch in branches) and all("enum" in branch for branch in listed):
        merged["enum"] = list({key: value for branch in listed for key, value in choices_of(branch).items()}.values())
    return _assembled(reduce(frozenset.union, map(types_of, branches)), merged)


def _merged(outlines: list[JsonObject], combine: Callable[[list[JsonObject]], JsonObject]) -> JsonObject:
    by_name: dict[str, list[JsonObject]] = {}
    for outlined in outlines:
        for name, item in outlined.get("properties", {}).items():
            by_name.setdefault(name, []).append(item)
    members = {keyword: [outlined[keyword] for outlined in outlines if keyword in outlined] for keyword in MEMBERS}
    return {
        "description": _first(outlines, "description"),
        "properties": {name: combine(forms) for name, forms in by_name.items()},
        **{keyword: combine(forms) for keyword, forms in members.items() if forms},
    }


def _first(outlines: Iterable[JsonObject], keyword: str) -> Any:
    return next((outlined[keyword] for outlined in outlines if keyword in outlined), None)


def _assembled(types: frozenset[str], keywords: JsonObject) -> JsonObject:
    names = type_names(types) if len(types) < len(_TYPES) else []
    keywords = {"type": names[0] if len(names) == 1 else names, **keywords}
    return {keyword: value for keyword, value in keywords.items() if value}
