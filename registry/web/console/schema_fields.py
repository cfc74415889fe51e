"""Turns a skill's schema into a table of fields, and into an example of its input."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from registry.calling.a2a.reading import JsonObject
from registry.cards.outline import outline
from registry.protocol.schemas import Skill
from registry.web.console.text import plain

_MOST_FIELDS = 50
_PLACEHOLDERS: dict[str, Any] = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}, "null": None}


class SchemaField(NamedTuple):
    path: str
    type: str
    required: bool
    description: str


def fields_of(schema: JsonObject | None) -> list[SchemaField]:
    """Return the schema's first fields, each followed by the fields nested in it."""
    return list(islice(_fields(outline(schema), ""), _MOST_FIELDS)) if schema else []


def example_message(skill: Skill | None) -> dict[str, Any]:
    """Return the `text` of a message that the skill might take or, if it is typed, the `data`."""
    if skill and skill.input_schema and isinstance(data := _example(outline(skill.input_schema)), dict | list):
        return {"data": data}
    return {"text": next(iter(skill.examples if skill else ()), "Hello")[:200]}


def _example(outlined: JsonObject) -> Any:
    if outlined.get("enum"):
        return outlined["enum"][0]
    if "properties" in outlined:
        required = outlined.get("required", ())
        return {name: _example(field) for name, field in outlined["properties"].items() if name in required}
    if "items" in outlined:
        return [_example(outlined["items"])]
    return _PLACEHOLDERS.get(_type(outlined).partition(" | ")[0], "text")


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
