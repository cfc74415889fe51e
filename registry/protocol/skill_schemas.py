"""The extensions in which a card gives its skills' schemas, and how to read data that has passed through protobuf."""

from typing import Any

# A2A's draft. It gives a schema for each media type, and names the types with which each skill is called.
MEDIA_TYPE_SCHEMAS = "https://a2a-protocol.org/extensions/media-type-schemas/v1"
# Our own, for hosted scripts. Its params are one JSON Schema of all the inputs, in which `"format": "binary"` marks a
# file.
SCRIPT_INPUTS = "urn:agent-registry:script-inputs:v1"


def with_integers(value: Any) -> Any:
    """Turn whole floats back into integers. Protobuf, and so the official SDK, writes 3 as 3.0."""
    if isinstance(value, dict):
        return {key: with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
