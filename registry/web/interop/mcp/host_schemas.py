"""Rewrites an agent's JSON schema into a form that the common MCP hosts accept.

A host sends all of its tools to a model at once, so one schema that the model's API refuses would break them all.
Arguments are still checked against the schema as it was published.
"""

import re
import warnings

import jsonschema_rs

from registry.calling.a2a.reading import JsonObject
from registry.cards.json_schema import DEFAULT_DIALECT, map_subschemas, reference_targets
from registry.cards.outline import outline, types_of

_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_PLAIN_PATTERN = re.compile(r"\^(?!.*\(\?)[ -\[\]-~]{0,200}\$")  # anchored ASCII, with no escape or look-around
_COMBINING = frozenset(("allOf", "anyOf", "oneOf"))
_REFUSED_AT_THE_ROOT = frozenset(("$ref", "$dynamicRef", "$recursiveRef", "not", "enum", "const"))
# Hosts cache schemas by `$id`, and `x-mcp-header` would make them copy an argument into a header.
# `additionalItems` has no meaning in JSON Schema 2020-12, so its content was never validated.
_LEFT_OUT = frozenset(("$id", "x-mcp-header", "additionalItems"))


def has_named_fields(schema: JsonObject) -> bool:
    """Return whether the schema's properties can serve as a tool's arguments."""
    if schema.get("type") != "object" or not _is_plain_root(schema):
        schema = outline(schema)
    is_object = schema.get("type") == "object" or ("object" in types_of(schema) and "properties" in schema)
    return is_object and all(map(is_argument_name, schema.get("properties", ())))


def is_argument_name(name: str) -> bool:
    return bool(_ARGUMENT_NAME.fullmatch(name))


def as_arguments(schema: JsonObject, *, may_combine: bool) -> JsonObject:
    """Return a schema that `has_named_fields` as a tool's input schema.

    `may_combine` says that the host accepts `allOf`, `anyOf` and `oneOf` at the root, as hosts do since MCP 2026-07-28.
    """
    if _is_valid_in_default_dialect(schema):
        is_accepted = _is_plain_root(schema) or (may_combine and _combines_only_own_fields(schema))
        shown = _portable(schema if is_accepted else _with_plain_root(schema))
        if None not in reference_targets(shown).values():  # otherwise a reference points into a removed part
            return shown | {"type": "object", "properties": shown.get("properties", {})}
    return as_arguments(outline(schema), may_combine=False)


def as_one_argument(schema: JsonObject) -> JsonObject:
    """Return a schema for use as one argument. Nesting would break its references, so then only its outline is used."""
    is_movable = _is_valid_in_default_dialect(schema) and not reference_targets(schema)
    shown = _portable(schema if is_movable else outline(schema))
    shown.pop("$schema", None)
    return shown


def _is_plain_root(schema: JsonObject) -> bool:
    return _COMBINING.isdisjoint(schema) and _REFUSED_AT_THE_ROOT.isdisjoint(schema)


def _with_plain_root(schema: JsonObject) -> JsonObject:
    """Return the schema with the fields of its root's references and alternatives merged into its own properties."""
    outlined = outline(schema)
    plain = {key: value for key, value in schema.items() if key not in _COMBINING | _REFUSED_AT_THE_ROOT}
    properties = outlined.get("properties", {}) | plain.get("properties", {})
    return plain | {"properties": properties, "required": outlined.get("required", [])}


def _combines_only_own_fields(schema: JsonObject) -> bool:
    own = schema.get("properties", {}).keys()
    return _REFUSED_AT_THE_ROOT.isdisjoint(schema) and own >= outline(schema).get("properties", {}).keys()


def _is_valid_in_default_dialect(schema: JsonObject) -> bool:
    """Return whether the schema is valid in 2020-12, which hosts expect. Most schemas in older dialects are."""
    is_older = schema.get("$schema", DEFAULT_DIALECT) != DEFAULT_DIALECT
    return not is_older or jsonschema_rs.meta.is_valid(schema | {"$schema": DEFAULT_DIALECT})


def _portable(schema: JsonObject) -> JsonObject:
    shown = map_subschemas({key: value for key, value in schema.items() if key not in _LEFT_OUT}, _portable)
    if shown.get("$schema", DEFAULT_DIALECT) != DEFAULT_DIALECT:
        del shown["$schema"]
    if "items" not in shown and "array" in types_of({"type": shown.get("type", ())}):
        shown["items"] = {}
    if "pattern" in shown and not _is_plain_pattern(shown["pattern"]):  # hosts differ in their regex dialects
        hint = f"It must match the pattern {shown.pop('pattern')}"
        shown["description"] = f"{shown.get('description', '')} {hint}".strip()
    if "properties" in shown:
        shown["properties"] = {
            name: {} if item is True else item for name, item in shown["properties"].items() if item is not False
        }
    return shown


def _is_plain_pattern(pattern: str) -> bool:
    try:
        with warnings.catch_warnings(action="error"):
            return bool(_PLAIN_PATTERN.fullmatch(pattern) and re.compile(pattern))
    except (re.error, OverflowError, Warning):
        return False
