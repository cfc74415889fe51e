"""Presents JSON Schemas to a reader: a type in a few words, a table of fields, and an example."""

from typing import Any, NamedTuple

from registry.calling.a2a.reading import JsonObject
from registry.web.console.examples import EXAMPLES, MOMENT

_BY_TYPE: JsonObject = {"string": "…", "integer": 1, "number": 1.0, "boolean": False, "null": None}


class Field(NamedTuple):
    name: str
    type: str
    required: bool
    description: str
    default: Any
    repeats: bool


class Shapes:
    def __init__(self, components: JsonObject) -> None:
        self._components = components

    def fields(self, schema: JsonObject) -> list[Field]:
        shape = self._plain(schema)
        required = shape.get("required", ())
        return [self.field(name, member, name in required) for name, member in shape.get("properties", {}).items()]

    def field(self, name: str, schema: JsonObject, required: bool) -> Field:
        shape = self._plain(schema)
        description = schema.get("description") or shape.get("description", "")
        return Field(name, self.type(schema), required, description, schema.get("default"), "items" in shape)

    def type(self, schema: JsonObject) -> str:
        shape = self._plain(schema)
        if "enum" in shape:
            return " | ".join(map(str, shape["enum"]))
        if isinstance(shape.get("items"), dict):
            return f"list of {self.type(shape['items'])}"
        return str(shape.get("format") or shape.get("type", "any"))

    def example(self, schema: JsonObject) -> Any:
        shape = self._plain(schema)
        if choices := shape.get("examples") or shape.get("enum"):
            return choices[0]
        if shape.get("type") == "object":
            title = shape.get("title", "")
            return {name: self._value(title, name, member) for name, member in shape.get("properties", {}).items()}
        if shape.get("type") == "array":
            return [self.example(item) for item in shape.get("prefixItems") or [shape.get("items", {})]]
        return _BY_TYPE.get(shape.get("type", ""))

    def _value(self, title: str, name: str, schema: JsonObject) -> Any:
        shape = self._plain(schema)
        known = [EXAMPLES[key] for key in (f"{title}.{name}", name) if key in EXAMPLES]
        if not known and "default" in schema:
            return schema["default"]
        if not known and name.rpartition("_")[2] == "at":
            return MOMENT
        if not known or "examples" in shape or known[0] not in shape.get("enum", known):
            return self.example(schema)
        return known[0]

    def _plain(self, schema: JsonObject) -> JsonObject:
        """Return the schema with its `$ref` resolved, and without its null alternative."""
        if "$ref" in schema:
            return self._plain(self._components[schema["$ref"].rpartition("/")[2]])
        return next((self._plain(option) for option in schema.get("anyOf", ()) if option.get("type") != "null"), schema)
