"""Turns a skill's schema into a table of fields."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from registry.calling.a2a.reading import JsonObject
from registry.cards.outline import outline
from registry.web.console.text import plain

_MOST_FIELDS = 50


class SchemaField(NamedTuple):
    path: str
    type: str
    required: bool
    description: str


def fields_of(schema: JsonObject | None) -> list[SchemaField]:
    """Return the schema's first fields, each followed by the fields nested in it."""
    return list(islice(_fields(outline(schema), ""), _MOST_FIELDS)) if schema else []


def _fields(outlined: JsonObject, path: str) -> Iterator[SchemaField]:
    for name, field in outlined.get("properties", {}).items():
        place = f"{path}.{name}" if path else name
        yield SchemaField(place, _type(field), name in outlined.get("required", ()), field.get("description", ""))
        yield from _fields(field, place)
    if "items" in outlined:
        yield from _fields(outlined["items"], f"{path}[]")


def _type(outlined: JsonObject) -> str:
    if "enum" in outlined:
        return " | ".join(map(plain, outlined["enum"]))
    if "items" in outlined:
        return f"list of {_type(outlined['items'])}"
    types = outlined.get("type", "any")
    return types if isinstance(types, str) else " | ".join(types)
