"""JSON Schemas as a reader wants them: a type in a few words, a table of fields, and an example. Pure."""

from typing import Any, NamedTuple

from registry.calling.a2a.reading import JsonObject

_AGENT_ID, _AGENT_URL = "3f9c2a7be41d8056", "http://127.0.0.1:9001"
# An example's value for a field, by `Type.field` or else by its name alone. None and [] stand for "usually empty".
_SAMPLES: JsonObject = {
    **dict.fromkeys(("reason", "next_cursor", "expires_at", "lease", "changes", "source_id")),
    **{name: [] for name in ("problems", "read_namespaces", "call_namespaces")},
    **dict.fromkeys(("id", "agent_id", "subject"), _AGENT_ID),
    **dict.fromkeys(("Skill.id", "SkillName.id", "SkillSummary.id"), "translate_en2zh"),
    **dict.fromkeys(("Skill.name", "SkillName.name", "SkillSummary.name"), "English to Chinese"),
    **dict.fromkeys(("Token.id", "NewToken.id"), "5d41c09e77ab"),
    **dict.fromkeys(("Token.name", "NewToken.name", "owner"), "billing"),
    **dict.fromkeys(("input_modes", "output_modes"), ("text/plain",)),
    "Renewal.id": f"{_AGENT_ID}.9b1e6c40",
    "AuditEntry.changes": {"draining": [False, True]},
    "AuditEntry.revision": 1042,
    "Delivery.error": None,
    "Delivery.status": 204,
    "Delivery.type": "agent.down",
    "action": "update",
    "actor": "admin (5d41c09e77ab)",
    "binding": "JSONRPC",
    "card": {"name": "Translator", "version": "1.4.0"},
    "card_url": f"{_AGENT_URL}/.well-known/agent-card.json",
    "description": "Translates English into Chinese.",
    "dialect": "1.0",
    "examples": ["Translate: good morning"],
    "labels": {"env": "prod"},
    "name": "Translator",
    "namespace": "default",
    "namespaces": ["billing"],
    "protocol_version": "1.0",
    "revision": "1042-8c1f0e5a",
    "role": "publisher",
    "score": 0.82,
    "seconds": 30,
    "signature": "none",
    "status": "live",
    "summary": "Version 1.3.0 → 1.4.0",
    "tag": "translation",
    "tags": ["translation"],
    "tenant": "",
    "token": "areg_…",
    "url": _AGENT_URL,
    "valid": True,
    "version": "1.4.0",
}
_MOMENT = "2026-03-02T09:30:00Z"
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
        return [self.field(name, it, name in required) for name, it in shape.get("properties", {}).items()]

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
            return {name: self._sample(title, name, it) for name, it in shape.get("properties", {}).items()}
        if shape.get("type") == "array":
            return [self.example(item) for item in shape.get("prefixItems") or [shape.get("items", {})]]
        return _BY_TYPE.get(shape.get("type", ""))

    def _sample(self, title: str, name: str, schema: JsonObject) -> Any:
        shape = self._plain(schema)
        known = [_SAMPLES[key] for key in (f"{title}.{name}", name) if key in _SAMPLES]
        if not known and name.rpartition("_")[2] == "at":
            return _MOMENT
        if not known or "examples" in shape or known[0] not in shape.get("enum", known):
            return self.example(schema)
        return known[0]

    def _plain(self, schema: JsonObject) -> JsonObject:
        """Without its reference, and without the alternative of null."""
        if "$ref" in schema:
            return self._plain(self._components[schema["$ref"].rpartition("/")[2]])
        return next((self._plain(it) for it in schema.get("anyOf", ()) if it.get("type") != "null"), schema)
