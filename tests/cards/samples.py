"""Cards in each dialect, and short ways to read them."""

import json

from registry.cards import parse_card
from registry.settings import Settings

SETTINGS = Settings()
URL = "https://tax.example/rpc"
SKILL = {"id": "file-return", "name": "File a return", "description": "Files a tax return.", "tags": ["tax"]}
COMMON = {
    "name": "Tax",
    "description": "Files taxes. 报税",
    "version": "2.0.0",
    "capabilities": {"streaming": True},
    "defaultInputModes": ["text/plain"],
    "defaultOutputModes": ["application/json"],
    "skills": [SKILL],
}
EXTENSION = {"uri": "https://tax.example/ext/v1", "required": True, "params": {"rate": 0.2, "years": [2025, 2026]}}
FLOW = {"tokenUrl": "https://tax.example/token", "scopes": {"file": "File returns"}}

V0_1 = COMMON | {"url": URL, "authentication": {"schemes": ["Bearer"]}}
V0_2 = COMMON | {"url": URL, "protocolVersion": "0.2.6"}
V0_3 = COMMON | {
    "url": URL,
    "protocolVersion": "0.3.0",
    "preferredTransport": "JSONRPC",
    "additionalInterfaces": [{"url": URL, "transport": "JSONRPC"}, {"url": "tax.example:50051", "transport": "GRPC"}],
    "capabilities": {"streaming": True, "extensions": [EXTENSION]},
    "supportsAuthenticatedExtendedCard": True,
    "provider": {"organization": "Tax Office", "url": "https://tax.example"},
    "securitySchemes": {
        "key": {"type": "apiKey", "in": "header", "name": "X-Key"},
        "oauth": {"type": "oauth2", "flows": {"clientCredentials": FLOW}},
        "cert": {"type": "mutualTLS"},
    },
    "security": [{"key": [], "cert": []}, {"oauth": ["file"]}],
    "skills": [SKILL | {"security": [{"oauth": ["file"]}], "examples": ["File 2026"], "inputModes": ["image/png"]}],
}
V1_0 = COMMON | {"supportedInterfaces": [{"url": URL, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}]}
FULL_1_0 = V1_0 | {
    "capabilities": {"streaming": True, "extendedAgentCard": True, "extensions": [EXTENSION]},
    "provider": {"organization": "Tax Office", "url": "https://tax.example"},
    "securitySchemes": {
        "key": {"apiKeySecurityScheme": {"location": "header", "name": "X-Key"}},
        "oauth": {"oauth2SecurityScheme": {"flows": {"clientCredentials": FLOW}}},
        "cert": {"mtlsSecurityScheme": {}},
    },
    "securityRequirements": [
        {"schemes": {"key": {"list": []}, "cert": {"list": []}}},
        {"schemes": {"oauth": {"list": ["file"]}}},
    ],
}
PYTHON_A2A = V0_2 | {
    "protocolVersion": "0.3.0",
    "preferredTransport": "JSONRPC",
    "capabilities": {"google_a2a_compatible": True, "parts_array_format": True},
}
CARDS = [V0_1, V0_2, V0_3, V1_0, FULL_1_0, PYTHON_A2A]


def oneof(field, name, value):
    """As the JavaScript SDK serves it."""
    return {field: {"$case": name, "value": value}}


def parse(document, settings=SETTINGS):
    return parse_card(document if isinstance(document, bytes) else json.dumps(document).encode(), settings)


def card_of(document):
    parsed = parse(document)
    assert parsed.card, parsed.problems
    return parsed.card


def codes(document):
    return [problem.code for problem in parse(document).problems]


def error_of(document, settings=SETTINGS):
    parsed = parse(document, settings)
    (problem,) = parsed.problems
    assert parsed.card is None
    assert problem.severity == "error"
    return problem
