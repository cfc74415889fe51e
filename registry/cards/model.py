"""A card, whatever dialect it was published in."""

from msgspec import Struct

from registry.calling.a2a.reading import JsonObject
from registry.protocol.schemas import Endpoint, Problem, Skill

JSONRPC, HTTP_JSON, GRPC, PYTHON_A2A = BINDINGS = ("JSONRPC", "HTTP+JSON", "GRPC", "PYTHON-A2A")
CAPABILITIES = ("streaming", "pushNotifications", "extendedAgentCard")


class Card(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What routing needs as typed fields, and the rest ready to serve. It is stored as JSON."""

    name: str
    description: str = ""
    version: str = ""
    # As advertised, preferred first: a URL may be empty, relative or local until it is repaired.
    interfaces: tuple[Endpoint, ...] = ()
    skills: tuple[Skill, ...] = ()
    input_modes: tuple[str, ...] = ()
    output_modes: tuple[str, ...] = ()
    # The capabilities that are on, by their A2A 1.0 names, and the URIs of extensions.
    capabilities: tuple[str, ...] = ()
    signed: bool = False
    extensions: tuple[JsonObject, ...] = ()
    # Pairs of a skill's id and its security requirements, for the few skills that have their own.
    skill_security: tuple[tuple[str, list[JsonObject]], ...] = ()
    # Other fields of the A2A 1.0 card, such as its provider and security schemes.
    extra: JsonObject = {}


class Parsed(Struct, frozen=True):
    """`card` is None when the bytes are not usable for routing, and then an error among the problems says why."""

    card: Card | None
    dialect: str | None
    problems: tuple[Problem, ...]
