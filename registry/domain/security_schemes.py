"""Where an agent's card asks for the credential that a caller sends as `Agent-Authorization`. Pure."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from registry.cards import Card
from registry.domain.headers import is_header_name, is_reserved


class Place(NamedTuple):
    location: Literal["header", "query", "cookie"]
    name: str


AUTHORIZATION = Place("header", "authorization")


def place_for(credential: str, card: Card, skill_id: str) -> Place:
    """Return where to send the credential.

    If the card takes both an API key and `Authorization`, a value with a space, such as `Bearer abc`, goes to the
    latter.
    """
    places = list(_places(card, skill_id))
    if AUTHORIZATION in places and " " in credential:
        return AUTHORIZATION
    return next((place for place in places if place != AUTHORIZATION), AUTHORIZATION)


def _places(card: Card, skill_id: str) -> Iterator[Place]:
    schemes = card.extra.get("securitySchemes", {})
    requirements = dict(card.skill_security).get(skill_id) or card.extra.get("securityRequirements", ())
    # Many cards define a scheme and forget to require it.
    for name in [name for requirement in requirements for name in requirement["schemes"]] or schemes:
        match schemes.get(name):
            case {"apiKeySecurityScheme": {"location": "header", "name": header}}:
                if is_header_name(header) and not is_reserved(header):
                    yield Place("header", header.lower())
            case {"apiKeySecurityScheme": {"location": "query" | "cookie" as location, "name": parameter}}:
                if location == "query" or is_header_name(parameter):
                    yield Place(location, parameter)
            case {"httpAuthSecurityScheme": _} | {"oauth2SecurityScheme": _} | {"openIdConnectSecurityScheme": _}:
                yield AUTHORIZATION
