"""From published bytes to a card and its problems."""

from registry.calling.a2a.reading import JsonObject
from registry.cards.capabilities import read_capabilities
from registry.cards.dialects import CARD, dialect_of, require_card
from registry.cards.document import read_document
from registry.cards.fields import Fields, Vocabulary
from registry.cards.interfaces import read_interfaces
from registry.cards.model import Card, Parsed
from registry.cards.modes import read_modes
from registry.cards.problems import Unusable, Warnings
from registry.cards.security import read_security
from registry.cards.skill_schemas import with_schemas
from registry.cards.skills import read_skills
from registry.protocol.bearer import without_repeated_requirement
from registry.protocol.schemas import Problem
from registry.settings import Settings

_PROVIDER = Vocabulary("organization url", name="organization")


def parse_card(data: bytes, settings: Settings) -> Parsed:
    """Read a card in any dialect. Whatever the bytes, the result is a card with warnings, or one error."""
    try:
        return parse_document(read_document(data, settings), settings)
    except Unusable as unusable:
        return Parsed(None, None, (unusable.problem,))


def parse_document(document: JsonObject, settings: Settings) -> Parsed:
    fields = Fields(without_repeated_requirement(document), CARD, "", Warnings())
    dialect = None
    try:
        require_card(fields, document)
        dialect = dialect_of(fields)
        return Parsed(_read_card(fields, dialect, settings), dialect, fields.warnings.problems())
    except Unusable as unusable:
        return Parsed(None, dialect, (unusable.problem,))


def parse_pasted(data: bytes, settings: Settings) -> Parsed:
    """Like `parse_card`, but report every error. Its warnings quote the bytes, so do not use it for fetched cards."""
    parsed = parse_card(data, settings)
    if parsed.card or not (dialect := parsed.dialect):
        return parsed
    fields = Fields(without_repeated_requirement(read_document(data, settings)), CARD, "", Warnings())
    errors: list[Problem] = list(parsed.problems)
    for read in (
        lambda: _read_labels(fields),
        lambda: read_interfaces(fields, dialect, settings.max_url_length),
        lambda: _default_modes(fields, "defaultInputModes"),
        lambda: _default_modes(fields, "defaultOutputModes"),
        lambda: read_skills(fields, (), (), settings.max_skills),
        lambda: read_capabilities(fields),
        lambda: _read_about(fields) | read_security(fields),
        fields.warn_of_unknown,
    ):
        try:
            read()
        except Unusable as unusable:
            errors.append(unusable.problem)
    return Parsed(None, dialect, (*dict.fromkeys(errors), *fields.warnings.problems()))


def _read_labels(fields: Fields) -> tuple[str, str, str]:
    name, description, version = fields.label("name"), fields.text("description"), fields.label("version")
    if not description:
        fault = "The card has no description, so search has less to go on"
        fields.warn("missing_description", "description", fault, "Say in a sentence what the agent does")
    if not version:
        fault = "The card has no version, so no `version` filter will match it"
        fields.warn("missing_version", "version", fault, "Add a `version` such as 1.0.0")
    if not name:
        raise Unusable("missing_name", "name", "The card's `name` is missing", "Give the agent a name, as a string")
    return name, description, version


def _read_card(fields: Fields, dialect: str, settings: Settings) -> Card:
    name, description, version = _read_labels(fields)
    interfaces = read_interfaces(fields, dialect, settings.max_url_length)
    input_modes = _default_modes(fields, "defaultInputModes")
    output_modes = _default_modes(fields, "defaultOutputModes")
    skills, skill_security = read_skills(fields, input_modes, output_modes, settings.max_skills)
    # Each skill is stored with its modes, which must not turn a small card into a huge one.
    if len(skills) * sum(map(len, input_modes + output_modes)) > settings.max_card_bytes:
        fault = f"Repeated for each skill, the default modes pass the limit of {settings.max_card_bytes:,} bytes"
        raise Unusable("card_too_large", "defaultInputModes", fault, "List fewer modes, or use wildcards like image/*")
    capabilities, extensions = read_capabilities(fields)
    skills = with_schemas(fields, skills, extensions, settings.max_card_bytes)
    extra = _read_about(fields) | read_security(fields)
    fields.warn_of_unknown()
    return Card(
        name=name,
        description=description,
        version=version,
        interfaces=interfaces,
        skills=skills,
        input_modes=input_modes,
        output_modes=output_modes,
        capabilities=capabilities,
        signed=bool(fields.values.get("signatures")),
        extensions=extensions,
        skill_security=skill_security,
        extra=extra,
    )


def _default_modes(fields: Fields, key: str) -> tuple[str, ...]:
    modes = read_modes(fields, key)
    if not modes:
        fault = f"The card has no `{key}`, so text/plain is assumed"
        fields.warn("missing_modes", key, fault, "List the media types that the agent takes and gives")
    return modes or ("text/plain",)


def _read_about(fields: Fields) -> JsonObject:
    about: JsonObject = {key: url for key in ("documentationUrl", "iconUrl") if (url := fields.text(key))}
    if fields.has("provider"):
        provider = fields.child("provider", _PROVIDER)
        named = isinstance(fields.values["provider"], str)
        organization, url = fields.text("provider") if named else provider.text("organization"), provider.text("url")
        if organization or url:
            about["provider"] = {"organization": organization, "url": url}
    return about
