"""python-a2a's registry protocol. Its client knows an agent by its URL alone, and registers it only once."""

import base64
import re
from typing import Any

from litestar import Response
from msgspec import Struct

from registry.calling.a2a.reading import JsonObject
from registry.cards.model import CAPABILITIES, JSONRPC, PYTHON_A2A
from registry.domain.entry import Entry
from registry.domain.urls import parse_agent_url
from registry.protocol.errors import InvalidRequest, NotFound, RegistryError, Unauthorized
from registry.protocol.schemas import Endpoint, Lease
from registry.web.interop.agent_list import AgentList, Items, document
from registry.web.interop.routing import Adapter
from registry.web.request import WebRequest

_LEASE = Lease("python-a2a", seconds=300)  # five heartbeats, as in python-a2a's own registry
_SUCCESS = {"success": True}


class _Named(Struct):
    url: str


def new_agent_list() -> AgentList:
    return AgentList(_card)


def _secret(request: WebRequest) -> str | None:
    """Return the token from HTTP Basic, which is how python-a2a sends a URL's credentials. It has no token setting."""
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return None
    try:
        user, _, password = base64.b64decode(encoded).decode("latin-1").partition(":")
    except ValueError:
        raise Unauthorized("The Basic credentials are not base64.") from None
    return password or user


def _error_body(error: RegistryError) -> JsonObject:
    advice = " For python-a2a, put it in the registry's URL: http://token:TOKEN@HOST." if error.status == 401 else ""
    return {"success": False, "error": error.detail + advice, "code": error.code}


adapter = Adapter(_error_body, _secret)


@adapter.route("POST", "/registry/register", access="write")
async def register(request: WebRequest) -> JsonObject:
    card = await request.payload(dict[str, Any])
    if not (isinstance(url := card.get("url"), str) and url):
        raise InvalidRequest("The card has no `url`. Give the agent's own, as in @agent(url=…) or AgentCard(url=…).")
    await request.operations.named_leases.register(request.user, _LEASE, url, card)
    return _SUCCESS


@adapter.route("POST", "/registry/heartbeat")
async def heartbeat(request: WebRequest) -> JsonObject:
    await request.operations.named_leases.renew(request.user, _LEASE, (await request.payload(_Named)).url)
    return _SUCCESS


@adapter.route("POST", "/registry/unregister", access="write")
async def unregister(request: WebRequest) -> JsonObject:
    await request.operations.named_leases.release(request.user, _LEASE, (await request.payload(_Named)).url)
    return _SUCCESS


@adapter.route("GET", "/registry/agents")
async def list_cards(request: WebRequest) -> Response[bytes]:
    return document(request, b"[", await _items(request), b"]")


@adapter.route("GET", "/a2a/agents")
async def list_cards_in_an_object(request: WebRequest) -> Response[bytes]:
    return document(request, b'{"agents":[', await _items(request), b"]}")


@adapter.route("GET", "/registry/agents/{url:path}")
async def get_card(request: WebRequest) -> JsonObject:
    # Routers and proxies merge the slashes after the scheme.
    url = re.sub(r"^/*(https?:)/*", r"\1//", request.path_params["url"])
    if entry := _find(request, url):
        return _card(entry)
    raise NotFound("No live agent has that URL. /registry/agents lists them.", code="unknown_agent")


async def _items(request: WebRequest) -> Items:
    agent_list: AgentList = request.app.state["python_a2a_agents"]
    return await agent_list.items(request)


def _find(request: WebRequest, text: str) -> Entry | None:
    """Find the live agent registered at this URL in the caller's namespace, or else one with it as its endpoint."""
    browsing, url = request.operations.browsing, parse_agent_url(text, request.operations.settings.max_url_length)
    if (entry := browsing.at_url(request.user, url)) and entry.is_routable:
        return entry
    spellings = {str(url).rstrip("/"), text.rstrip("/")}
    listed = browsing.routable(request.user).values()
    return next((entry for entry in listed if _endpoint(entry).url.rstrip("/") in spellings), None)


def _endpoint(entry: Entry) -> Endpoint:
    """Return the endpoint that python-a2a's own client is most likely to be able to call."""
    return min(entry.record.verdict.endpoints, key=lambda it: (it.binding != PYTHON_A2A, it.binding != JSONRPC))


def _card(entry: Entry) -> JsonObject:
    """Return the agent's card in the form that python-a2a's `AgentCard.from_dict` reads."""
    assert entry.card is not None
    card, endpoint = entry.card, _endpoint(entry)
    return {
        "name": card.name,
        "description": card.description,
        "url": endpoint.url,
        "version": card.version,
        "protocolVersion": endpoint.protocol_version,
        "preferredTransport": JSONRPC if endpoint.binding == PYTHON_A2A else endpoint.binding,
        "capabilities": {name: name in card.capabilities for name in CAPABILITIES},
        "defaultInputModes": card.input_modes,
        "defaultOutputModes": card.output_modes,
        "skills": [
            {
                "id": skill.id,
                "name": skill.name,
                "description": skill.description,
                "tags": skill.tags,
                "examples": skill.examples,
                "inputModes": skill.input_modes,
                "outputModes": skill.output_modes,
            }
            for skill in entry.skills
        ],
        "provider": card.extra.get("provider", {}).get("organization"),
        "documentationUrl": card.extra.get("documentationUrl"),
    }
