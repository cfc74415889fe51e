"""The extensions in which a card gives its skills' schemas."""

# A2A's draft. It gives a schema for each media type, and names the types with which each skill is called.
MEDIA_TYPE_SCHEMAS = "https://a2a-protocol.org/extensions/media-type-schemas/v1"
# Our own, for hosted scripts. Its params are one JSON Schema of all the inputs, in which `"format": "binary"` marks a
# file.
SCRIPT_INPUTS = "urn:agent-registry:script-inputs:v1"
