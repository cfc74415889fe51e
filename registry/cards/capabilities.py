"""A card's capabilities and extensions."""

from registry.calling.a2a.reading import JsonObject
from registry.cards.fields import MAX_FREE_DEPTH, Fields, Vocabulary, fold, free_json, one_line, too_long
from registry.cards.model import CAPABILITIES

_CAPABILITIES = Vocabulary("extensions stateTransitionHistory " + " ".join(CAPABILITIES))
_EXTENSION = Vocabulary("uri description required params")


def read_capabilities(card: Fields) -> tuple[tuple[str, ...], tuple[JsonObject, ...]]:
    """Return the names of the enabled capabilities followed by the extensions' URIs, and the extensions themselves."""
    written = card.values.get("capabilities")
    fields = card.child("capabilities", _CAPABILITIES)
    on = set(filter(fields.flag, CAPABILITIES))
    if isinstance(written, list):
        on = {
            _CAPABILITIES.spellings.get(fold(name), "") for name in card.items("capabilities") if isinstance(name, str)
        }
    if card.flag("supportsAuthenticatedExtendedCard") or card.flag("supportsExtendedAgentCard"):
        on.add("extendedAgentCard")
    fields.warn_of_unknown()

    extensions = _extensions(fields)
    if card.has("extensions"):
        fault = "A2A has no `extensions` at the top of a card"
        card.warn("misplaced_field", "extensions", fault, "List them, each with a `uri`, in `capabilities.extensions`")
        if not extensions and isinstance(card.values["extensions"], list):
            extensions = _extensions(card)
    return (*(name for name in CAPABILITIES if name in on), *extensions), tuple(extensions.values())


def _extensions(owner: Fields) -> dict[str, JsonObject]:
    extensions: dict[str, JsonObject] = {}
    for index, entry in enumerate(owner.items("extensions")):
        values = entry if isinstance(entry, dict) else {"uri": entry}
        fields = Fields(values, _EXTENSION, owner.at(f"extensions[{index}]"), owner.warnings)
        uri = one_line(fields.text("uri"))
        if not uri or too_long(uri) or uri in CAPABILITIES or uri in extensions:
            fault = "An extension whose `uri` is missing, too long or already taken is left out"
            fields.warn("unusable_extension", "uri", fault, "Give each extension a short URI of its own")
            continue
        written = fields.mapping("params")
        params = free_json(written)
        if params != written:
            fault = f"Values that A2A cannot carry are replaced: NaN, huge numbers, NUL, nesting past {MAX_FREE_DEPTH}"
            fields.warn("unusable_value", "params", fault, "Write such values as plain strings")
        details = {"description": fields.text("description"), "required": fields.flag("required"), "params": params}
        extensions[uri] = {"uri": uri} | {key: value for key, value in details.items() if value}
    return extensions
