"""Whether a JSON object is an A2A card, and which version it was written for."""

import re

from registry.calling.a2a.reading import JsonObject
from registry.cards.fields import Fields, Vocabulary, fold
from registry.cards.problems import Unusable
from registry.cards.skills import has_name

CARD = Vocabulary(
    "name description version provider documentationUrl iconUrl capabilities skills signatures "
    "defaultInputModes defaultOutputModes supportedInterfaces securitySchemes securityRequirements "
    # Before 1.0:
    "url preferredTransport additionalInterfaces protocolVersion security authentication "
    "supportsAuthenticatedExtendedCard supportsExtendedAgentCard "
    # In no version, but common, and clear in meaning:
    "endpoint endpoints interfaces extensions protocolVersions",
    agentName="name",
    a2aVersion="protocolVersion",
    a2aEndpoint="endpoint",
    a2aUrl="endpoint",
    endpointUrl="endpoint",
    serviceEndpoint="endpoint",
)
_ONLY_IN_A2A = (
    "defaultInputModes",
    "defaultOutputModes",
    "supportedInterfaces",
    "additionalInterfaces",
    "preferredTransport",
    "supportsAuthenticatedExtendedCard",
)
_A2A_CAPABILITIES = {"streaming", "pushnotifications", "statetransitionhistory", "extendedagentcard"}
_PYTHON_A2A_MARKS = ("google_a2a_compatible", "parts_array_format")
_OTHER_PRODUCTS = {
    "an ERC-8004 registration file": {"supportedTrust", "x402Support"},
    "an OASF record": {"locators"},
    "a JSON-LD document": {"@context", "@type"},
    "an MCP server's description": {"mcpServers", "serverInfo", "mcp_endpoint", "mcpVersion", "mcp_version"},
    "an OpenAPI description": {"openapi", "swagger"},
    "a ChatGPT plugin's manifest": {"name_for_model"},
    "a software package's manifest": {"devDependencies", "scripts", "docker_image"},
    "a JSON-RPC message": {"jsonrpc"},
    "a JSON Schema": {"$defs", "definitions"},
}
_VERSION = re.compile(r"(?:a2a)?[ /-]?v?(?:0\.([1-9])|1(?:\.(\d{1,2}))?)(?![^.+-])", re.ASCII | re.IGNORECASE)


def protocol_version(written: object) -> str:
    """Return the major and minor version, or "" if the value is not an A2A version, as with MCP's dates."""
    found = _VERSION.match(str(written).strip()) if isinstance(written, (str, int, float)) else None
    if not found:
        return ""
    return f"0.{min(int(found[1]), 3)}" if found[1] else f"1.{int(found[2] or 0)}"


def stated_version(card: Fields) -> str:
    listed = card.values.get("protocolVersions")  # from the drafts of 1.0
    return protocol_version(listed[0] if isinstance(listed, list) and listed else card.values.get("protocolVersion"))


def guessed_version(card: Fields) -> str:
    """Guess the version of a card with no `supportedInterfaces`, from the newest field that it has."""
    if card.has("preferredTransport") or card.has("additionalInterfaces"):
        return "0.3"
    return "0.1" if card.has("authentication") and not card.has("securitySchemes") else "0.2"


def dialect_of(card: Fields) -> str:
    capabilities = card.values.get("capabilities")
    if isinstance(capabilities, dict) and not capabilities.keys().isdisjoint(_PYTHON_A2A_MARKS):
        return "python-a2a"
    if card.values.get("supportedInterfaces"):
        return "mixed" if any(map(card.has, ("url", "protocolVersion", "security", "authentication"))) else "1.0"
    version = stated_version(card)
    if not version:
        return guessed_version(card) if card.has("url") else "loose"
    return "mixed" if version >= "1" or (version == "0.3" and card.has("authentication")) else version


def require_card(card: Fields, document: JsonObject) -> None:
    """Refuse other products' files. Many are called agent.json, and have a name, a URL and `capabilities` too."""
    if any(map(card.values.get, _ONLY_IN_A2A)):
        return
    product = _other_product(document)
    if _evidence(card) >= (4 if product else 2):
        return
    if product:
        fault = f"This is {product}, not an A2A agent card"
    elif any(isinstance(inner, dict) and "name" in inner and "skills" in inner for inner in document.values()):
        fault = "The card is wrapped in another object"
        raise Unusable("not_a_card", "", fault, "Publish the card itself, with `name` and `skills` at the top")
    else:
        missing = ", ".join(f"`{key}`" for key in ("name", "supportedInterfaces", "skills") if not card.values.get(key))
        kind = "another product's manifest or reply" if card.unknown else "an incomplete object"
        fault = f"This is {kind}, not an A2A agent card: it is missing {missing}"
    fix = "Publish a card with `name`, `supportedInterfaces` and `skills` at /.well-known/agent-card.json"
    raise Unusable("not_a_card", "", fault, fix)


def _evidence(card: Fields) -> int:
    """Score how much the object looks like a card. A feature typical of A2A scores two, and a common one scores one."""
    skills, capabilities = card.values.get("skills"), card.values.get("capabilities")
    entries = list(skills.values()) if isinstance(skills, dict) else skills if isinstance(skills, list) else []
    flags = _A2A_CAPABILITIES.intersection(map(fold, capabilities)) if isinstance(capabilities, dict) else set()
    named = [skill for skill in entries if isinstance(skills, dict) or not isinstance(skill, dict) or has_name(skill)]
    marks = (
        (isinstance(skills, list) and (not skills or bool(named)))
        + (2 if any(isinstance(skill, dict) for skill in named) else 0)
        + min(len(flags), 2)
        + bool(stated_version(card))
        + (card.has("name") and not card.unknown)
    )
    return marks + (card.has("url") or card.has("endpoint"))


def _other_product(document: JsonObject) -> str | None:
    kind = document.get("type")
    if isinstance(kind, str) and "8004" in kind:
        return "an ERC-8004 registration file"
    return next((product for product, keys in _OTHER_PRODUCTS.items() if not keys.isdisjoint(document)), None)
