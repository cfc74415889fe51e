"""How the cards that this project makes ask for a bearer token, so that every official SDK reads them.

No value of `securityRequirements` suits them all. A2A wraps a scheme's scopes, as `{"list": []}`, and Go's SDK then
refuses the whole card. It takes `[]`, which .NET's refuses, or null, which Python's refuses. So these cards leave that
key out, and state the requirement under names that each SDK either reads or passes over.
"""

from typing import Any


def bearer_security(scheme_name: str, *, required: bool = True) -> dict[str, Any]:
    """Return the fields to add to a card. They serve clients of A2A 1.0 and of 0.3."""
    scheme = {"httpAuthSecurityScheme": {"scheme": "bearer"}, "type": "http", "scheme": "bearer"}
    return {"securitySchemes": {scheme_name: scheme}} | (_requirement(scheme_name) if required else {})


def without_repeated_requirement(card: dict[str, Any]) -> dict[str, Any]:
    """Drop the extra spellings that `bearer_security` adds, so that the parser does not warn about them."""
    match card.get("security"):
        case [dict(schemes)] if len(schemes) == 1:
            repeated = _requirement(*schemes)
            return {
                key: value for key, value in card.items() if key == "security" or (key, value) not in repeated.items()
            }
    return card


def _requirement(scheme_name: str) -> dict[str, Any]:
    return {
        "security": [{scheme_name: []}],  # for 0.3 clients
        # For Python and JavaScript. A ProtoJSON parser also accepts a field's name in the .proto file.
        "security_requirements": [{"schemes": {scheme_name: {"list": []}}}],
        # For Go and .NET, which ignore the case of a key.
        "SecurityRequirements": [{"schemes": {scheme_name: None}}],
    }
