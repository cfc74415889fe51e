"""Walks a JSON Schema, and checks that one from an untrusted card is safe to use."""

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

import msgspec

from registry.calling.a2a.reading import JsonObject
from registry.protocol.skill_schemas import with_integers

MAX_SCHEMA_BYTES = 65_536
DEFAULT_DIALECT = "https://json-schema.org/draft/2020-12/schema"
REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")

_DIALECTS = {
    dialect.partition("//")[2].rstrip("#"): dialect
    for dialect in (
        DEFAULT_DIALECT,
        "https://json-schema.org/draft/2019-09/schema",
        *(f"http://json-schema.org/draft-0{number}/schema#" for number in (4, 6, 7)),
    )
}
# The keywords whose value is a schema or a list of them, and those whose value maps names to schemas.
_HOLDING = frozenset(
    (
        *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contentSchema"),
        *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
        *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    )
)
_MAPPING = frozenset(("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"))


class UnusableSchema(ValueError):
    """Its message continues a sentence that starts with "The schema", and quotes nothing of the schema."""


def usable_schema(written: Any, dialect: str = "") -> JsonObject:
    """Return the schema if it is valid, small and self-contained. Its `$schema` takes precedence over `dialect`."""
    import jsonschema_rs  # most cards have no schema, and it is slow to import

    if written is True:
        return {}
    if not isinstance(written, dict):
        raise UnusableSchema("is not an object")
    if size_of_schema(written) > MAX_SCHEMA_BYTES:
        raise UnusableSchema(f"is larger than the limit of {MAX_SCHEMA_BYTES:,} bytes")
    schema: JsonObject = with_integers(written)
    if dialect:
        schema.setdefault("$schema", dialect)
    for part in _parts(schema):
        if "$schema" in part:  # the library would fetch one that it does not know
            part["$schema"] = _DIALECTS.get(str(part["$schema"]).partition("//")[2].rstrip("#"))
            if not part["$schema"]:
                raise UnusableSchema("is in a dialect other than JSON Schema, from draft 4 to 2020-12")
    try:
        jsonschema_rs.meta.validate(schema)
    except ValueError:
        raise UnusableSchema("is not valid JSON Schema, or is nested too deep") from None
    _require_own_references(schema)
    return schema


def size_of_schema(schema: JsonObject | None) -> int:
    return len(msgspec.json.encode(schema)) if schema else 0


def map_subschemas(schema: JsonObject, change: Callable[[JsonObject], Any]) -> JsonObject:
    """Return a copy with `change` applied to each schema that is directly within it."""

    def changed(value: Any) -> Any:
        if isinstance(value, list):
            return [change(item) if isinstance(item, dict) else item for item in value]
        return change(value) if isinstance(value, dict) else value

    copy = dict(schema)
    for keyword, value in schema.items():
        if keyword in _HOLDING:
            copy[keyword] = changed(value)
        elif keyword in _MAPPING and isinstance(value, dict):
            copy[keyword] = {name: changed(item) for name, item in value.items()}
    return copy


def reference_targets(schema: JsonObject) -> dict[str, Any]:
    """Return the target of each of the schema's references, or None for one that leads to no subschema."""
    parts = list(_parts(schema))
    references = {str(part[keyword]) for part in parts for keyword in REFERENCES if keyword in part}
    anchors = {f"#{part[key]}": part for part in parts for key in ("$anchor", "$dynamicAnchor") if key in part}
    # A pointer may lead to a value that is not a subschema, and so has not been validated.
    checked = {id(part) for part in parts}
    targets = {reference: anchors.get(reference) or _pointed_to(schema, reference) for reference in references}
    return {key: found if isinstance(found, bool) or id(found) in checked else None for key, found in targets.items()}


def _require_own_references(schema: JsonObject) -> None:
    targets = reference_targets(schema)
    # An `$id` below the root would change what the references under it mean.
    has_new_base = targets and any(not str(part.get("$id", "#")).startswith("#") for part in list(_parts(schema))[1:])
    if has_new_base or any(target is None for target in targets.values()):
        raise UnusableSchema("has a `$ref` to something outside it, which is never fetched")


def _parts(schema: JsonObject) -> Iterator[JsonObject]:
    """Yield the schema, and then every schema within it."""
    unread = [schema]
    while unread:
        yield (part := unread.pop())
        map_subschemas(part, unread.append)


def _pointed_to(schema: JsonObject, reference: str) -> Any:
    start, *steps = unquote(reference).split("/")
    found: Any = schema if start == "#" else None
    for step in steps:
        if isinstance(found, list):
            found = found[int(step)] if step.isdecimal() and len(step) < 9 and int(step) < len(found) else None
        else:
            found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
    return found
