"""python-a2a's registry protocol. Its client knows an agent by its URL alone, and registers it only once."""

import base64
import re
from contextlib import suppress
from typing import Any

from litestar import Response
from msgspec import Struct
from yarl import URL

from registry.cards.model import CAPABILITIES, JSONRPC, PYTHON_A2A
from registry.domain.entry import Entry
from registry.domain.filters import Filters, select
from registry.domain.permissions import Caller
from registry.domain.urls import agent_address, parse_agent_url
from registry.operations import Operations
from registry.operations.agents import lease_id
from registry.protocol.errors import InvalidRequest, NotFound, RegistryError, Unauthorized, UnknownLease
from registry.protocol.schemas import AgentRegistration, Endpoint
from registry.web.interop.agent_list import AgentList, document, is_live_agent, live_agents
from registry.web.interop.routing import Adapter, Connection, Json, bearer_token
from registry.web.request import WebRequest

LEASE_NAME = "python-a2a"
LEASE_SECONDS = 300  # as in its own registry: five of its heartbeats

_MOST_REMEMBERED = 10_000
_SUCCESS = {"success": True}


class _Named(Struct):
    url: str


class PythonA2a:
    """Its registrations, as leases that are found again by URL."""

    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self.agent_list = AgentList(operations, _card)
        # Its `unregister` leaves the heartbeats running, and they may outlast the agent's record.
        self._unregistered: dict[str, None] = {}
        operations.directory.subscribe(self._note_departure)

    async def register(self, caller: Caller, url: str, card: Json | None = None) -> None:
        registration = AgentRegistration(str(self._url(url)), card=card, lease_seconds=LEASE_SECONDS)
        await self._operations.agents.register(caller, registration, lease_name=LEASE_NAME)

    async def heartbeat(self, caller: Caller, url: str) -> None:
        address = self._address(caller, url)
        if lease := await self._lease(address):
            await self._operations.leases.renew(caller, lease)
        elif address in self._unregistered:
            raise UnknownLease("The agent was unregistered. Register it again.")
        else:  # it was forgotten, or the registry was away when it started
            self._operations.access.writes.spend(caller)
            await self.register(caller, url)

    async def unregister(self, caller: Caller, url: str) -> None:
        if lease := await self._lease(self._address(caller, url)):
            with suppress(UnknownLease):
                return await self._operations.leases.release(caller, lease)
        raise NotFound("No agent is registered at that URL through python-a2a, so there is nothing to unregister.")

    def find(self, caller: Caller, text: str) -> Entry | None:
        """The live agent that registered this URL in the caller's own namespace, or else one that is listed with it."""
        catalog, url = self._operations.directory, self._url(text)
        entry = catalog.entries.get(catalog.by_address.get(agent_address(caller.home, url), ""))
        if entry and is_live_agent(entry) and caller.can_read(entry.record.namespace):
            return entry
        spellings = {str(url).rstrip("/"), text.rstrip("/")}
        listed = live_agents(self._operations, select(caller, Filters()))
        return next((entry for entry in listed if _endpoint(entry).url.rstrip("/") in spellings), None)

    def _url(self, text: str) -> URL:
        return parse_agent_url(text, self._operations.settings.max_url_length)

    def _address(self, caller: Caller, url: str) -> str:
        caller.require_write(caller.home)
        return agent_address(caller.home, self._url(url))

    async def _lease(self, address: str) -> str | None:
        by_address = self._operations.directory.by_address
        if address not in by_address:
            await self._operations.follower.sync()  # another node may have registered it a moment ago
        return lease_id(by_address[address], LEASE_NAME) if address in by_address else None

    def _note_departure(self, before: Entry | None, after: Entry | None) -> None:
        if after:
            self._unregistered.pop(after.record.address, None)
        elif before and before.record.lease_end == "released":
            self._unregistered[before.record.address] = None
            if len(self._unregistered) > _MOST_REMEMBERED:
                del self._unregistered[next(iter(self._unregistered))]


def _secret(connection: Connection) -> str:
    """Its client has no setting for a token, but sends the credentials in the registry's URL as HTTP Basic."""
    scheme, _, encoded = connection.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return bearer_token(connection)
    try:
        user, _, password = base64.b64decode(encoded).decode("latin-1").partition(":")
    except ValueError:
        raise Unauthorized("The Basic credentials are not base64.") from None
    return password or user


def _error_body(error: RegistryError) -> Json:
    advice = " For python-a2a, put it in the registry's URL: http://token:TOKEN@HOST." if error.status == 401 else ""
    return {"success": False, "error": error.detail + advice, "code": error.code}


adapter = Adapter(_error_body, _secret)


@adapter.route("POST", "/registry/register", access="write")
async def register(request: WebRequest) -> Json:
    card = await request.payload(dict[str, Any])
    if not (isinstance(url := card.get("url"), str) and url):
        raise InvalidRequest("The card has no `url`. Give the agent's own, as in @agent(url=…) or AgentCard(url=…).")
    await _registrations(request).register(request.user, url, card)
    return _SUCCESS


@adapter.route("POST", "/registry/heartbeat")
async def heartbeat(request: WebRequest) -> Json:
    await _registrations(request).heartbeat(request.user, (await request.payload(_Named)).url)
    return _SUCCESS


@adapter.route("POST", "/registry/unregister", access="write")
async def unregister(request: WebRequest) -> Json:
    await _registrations(request).unregister(request.user, (await request.payload(_Named)).url)
    return _SUCCESS


@adapter.route("GET", "/registry/agents")
async def list_cards(request: WebRequest) -> Response[bytes]:
    return document(request, b"[", await _registrations(request).agent_list.items(request.user), b"]")


@adapter.route("GET", "/a2a/agents")
async def list_cards_in_an_object(request: WebRequest) -> Response[bytes]:
    return document(request, b'{"agents":[', await _registrations(request).agent_list.items(request.user), b"]}")


@adapter.route("GET", "/registry/agents/{url:path}")
async def get_card(request: WebRequest) -> Json:
    # Routers and proxies merge the slashes after the scheme.
    url = re.sub(r"^/*(https?:)/*", r"\1//", request.path_params["url"])
    if entry := _registrations(request).find(request.user, url):
        return _card(entry)
    raise NotFound("No live agent has that URL. /registry/agents lists them.", code="unknown_agent")


def _registrations(request: WebRequest) -> PythonA2a:
    adapter: PythonA2a = request.app.state["python_a2a"]
    return adapter


def _endpoint(entry: Entry) -> Endpoint:
    """The one that python-a2a's own client is likeliest to be able to call."""
    return min(entry.record.verdict.endpoints, key=lambda it: (it.binding != PYTHON_A2A, it.binding != JSONRPC))


def _card(entry: Entry) -> Json:
    """A card as its `AgentCard.from_dict` reads one."""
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
            for skill in card.skills
        ],
        "provider": card.extra.get("provider", {}).get("organization"),
        "documentationUrl": card.extra.get("documentationUrl"),
    }
