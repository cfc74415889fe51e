"""The schemas that a card's extensions give its skills."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from registry.calling.a2a.reading import JsonObject
from registry.cards.fields import Fields, one_line
from registry.cards.json_schema import UnusableSchema, size_of_schema, usable_schema
from registry.cards.model import Card
from registry.cards.modes import is_json, media_type
from registry.cards.problems import quote
from registry.protocol.schemas import FileInput, Skill
from registry.protocol.skill_schemas import MEDIA_TYPE_SCHEMAS, SCRIPT_INPUTS

_PATH = "capabilities.extensions"
_JSON = "application/json"


def with_schemas(
    card: Fields, skills: tuple[Skill, ...], extensions: Sequence[JsonObject], most_bytes: int
) -> tuple[Skill, ...]:
    """Return the skills with the schemas that apply to each. Schemas past `most_bytes` in all are left out."""
    params = {extension["uri"]: extension.get("params", {}) for extension in extensions}
    if not (params.keys() & {MEDIA_TYPE_SCHEMAS, SCRIPT_INPUTS}):
        return skills
    published = _Published(card, params.get(MEDIA_TYPE_SCHEMAS, {}))
    typed = [published.applied_to(skill) for skill in skills]
    if SCRIPT_INPUTS in params and len(typed) == 1:
        typed = [_with_script_inputs(card, typed[0], params[SCRIPT_INPUTS])]
    # Each skill is stored with its schemas, which must not turn a small card into a huge one.
    for index, skill in enumerate(typed):
        most_bytes -= size_of_schema(skill.input_schema) + size_of_schema(skill.output_schema)
        if most_bytes < 0:
            fault = f"Repeated for each skill, the schemas are larger than a card may be, from {quote(skill.id)} on"
            card.warn("schemas_too_large", _PATH, fault, "Shorten the schemas, or split the agent")
            return (*typed[:index], *skills[index:])
    return tuple(typed)


def narrowed_extensions(card: Card) -> list[JsonObject]:
    """Return the card's extensions, without the schemas of skills that have been taken out of it."""
    ids = {skill.id for skill in card.skills}
    lists = [modes for skill in card.skills for modes in (skill.input_modes, skill.output_modes)]
    modes = {media_type(mode) for listed in {*lists, card.input_modes, card.output_modes} for mode in listed}
    for skill in card.skills:
        modes.update(media_type(mode) for mode in (skill.canonical_input_mode, skill.canonical_output_mode) if mode)

    def narrowed(params: JsonObject) -> JsonObject:
        kept = {
            "schemas": [
                entry for entry in _entries(params, "schemas") if media_type(_text(entry, "mediaType")) in modes
            ],
            "skills": [entry for entry in _entries(params, "skills") if _text(entry, "skillId") in ids],
        }
        return {key: kept.get(key, value) for key, value in params.items()}

    return [
        extension | {"params": narrowed(extension["params"])}
        if extension["uri"] == MEDIA_TYPE_SCHEMAS and "params" in extension
        else extension
        for extension in card.extensions
    ]


def without_schemas(extension: JsonObject) -> JsonObject:
    """Return the extension without the schemas that its skills repeat, so that a change is reported only once."""
    if extension["uri"] not in (MEDIA_TYPE_SCHEMAS, SCRIPT_INPUTS):
        return extension
    remote = [entry for entry in _entries(extension.get("params", {}), "schemas") if "schema" not in entry]
    return extension | {"params": {"schemas": remote}}


class _Published:
    """The schemas that a card publishes in A2A's draft extension."""

    def __init__(self, card: Fields, params: JsonObject) -> None:
        self._card = card
        self._skills = {_text(entry, "skillId"): entry for entry in reversed(_entries(params, "skills"))}
        self._schemas: dict[str, JsonObject] = {}
        for entry in _entries(params, "schemas"):
            mode = _text(entry, "mediaType")
            if "schema" not in entry:
                fault = f"The schema of {quote(mode)} is not in the card, and a `url` is never fetched"
                card.warn("schema_not_inline", _PATH, fault, "Put the schema in the entry's `schema`")
            elif is_json(mode) and (schema := _read(card, mode, entry["schema"], _text(entry, "dialect"))) is not None:
                self._schemas.setdefault(_key(mode), schema)

    def applied_to(self, skill: Skill) -> Skill:
        input_mode, input_schema = self._canonical(skill, "canonicalInputMode", skill.input_modes)
        output_mode, output_schema = self._canonical(skill, "canonicalOutputMode", skill.output_modes)
        return replace(
            skill,
            input_schema=input_schema,
            output_schema=output_schema,
            canonical_input_mode=input_mode,
            canonical_output_mode=output_mode,
        )

    def _canonical(self, skill: Skill, field: str, modes: Iterable[str]) -> tuple[str | None, JsonObject | None]:
        """Return the mode that the card names for the skill, or else its only mode with a schema, and that schema."""
        if named := _text(self._skills.get(skill.id, {}), field):
            modes = [named]
        described = [(mode, self._schemas[key]) for mode in modes if (key := _key(mode)) in self._schemas]
        if named and not described:
            fault = f"The `{field}` of the skill {quote(skill.id)} has no usable JSON Schema"
            self._card.warn("missing_schema", _PATH, fault, "Give each canonical mode an entry in `schemas`")
        return described[0] if len(described) == 1 else (None, None)


def _with_script_inputs(card: Fields, skill: Skill, written: JsonObject) -> Skill:
    """Add a script's inputs to its skill. Files are sent as parts of their own, so the schema leaves them out."""
    if (schema := _read(card, "the script's inputs", written)) is None:
        return skill
    inputs, required = schema.get("properties", {}), schema.get("required", [])
    files = {
        name: FileInput(name, _text(declared, "description"), name in required)
        for name, declared in inputs.items()
        if isinstance(declared, dict) and declared.get("format") == "binary"
    }
    skill = replace(skill, file_inputs=tuple(file for _, file in sorted(files.items())))
    if skill.input_schema is not None:
        return skill
    schema["properties"] = {name: declared for name, declared in inputs.items() if name not in files}
    schema["required"] = [name for name in required if name not in files]
    return replace(skill, input_schema=schema, canonical_input_mode=_JSON)


def _read(card: Fields, subject: str, written: Any, dialect: str = "") -> JsonObject | None:
    try:
        return usable_schema(written, dialect)
    except UnusableSchema as error:
        fault = f"The schema of {quote(subject)} {error}, so it is left out"
        card.warn("unusable_schema", _PATH, fault, "Publish a small, valid JSON Schema that is complete in itself")
        return None


def _entries(params: JsonObject, key: str) -> list[JsonObject]:
    entries = params.get(key)
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _text(entry: JsonObject, key: str) -> str:
    return one_line(value) if isinstance(value := entry.get(key), str) else ""


def _key(mode: str) -> str:
    return mode.lower().replace(" ", "")
