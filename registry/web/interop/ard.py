"""Agentic Resource Discovery: search, list, and the well-known catalogs."""

from functools import partial
from itertools import islice

import msgspec
from litestar import Response

from registry.calling.a2a.reading import JsonObject
from registry.operations.paging import from_cursor, to_cursor
from registry.protocol.errors import InvalidRequest, RegistryError
from registry.settings import Settings
from registry.web.admission import admit, base_url, bearer_token
from registry.web.interop.a2a import NAME
from registry.web.interop.agent_list import AgentList, Items, document
from registry.web.interop.ard_entries import agent_entry, own_entries, publisher_of
from registry.web.interop.ard_queries import ListRequest, SearchRequest, alternatives, conditions, ordering
from registry.web.interop.routing import Adapter
from registry.web.request import WebRequest

_DEEPEST_RESULT = 1000
_BAD_PAGE_TOKEN = "`pageToken` is not one that this request gave out. Start again without it."
_ERROR_CODES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    413: "INVALID_ARGUMENT",
    429: "RATE_LIMIT_EXCEEDED",
    503: "UNAVAILABLE",
}


def _error_body(error: RegistryError) -> JsonObject:
    return {"errorCode": _ERROR_CODES.get(error.status, "INTERNAL_ERROR"), "message": error.detail}


adapter = Adapter(_error_body)


def new_agent_list(settings: Settings) -> AgentList:
    return AgentList(partial(agent_entry, publisher_of(settings)))


@adapter.route("GET", "/.well-known/ard.json", "/.well-known/ai-catalog.json", access="public")
async def ard_catalog(request: WebRequest) -> Response[bytes]:
    """Serve the catalog. It lists the registry's own interfaces for anyone, and its agents for those who may read."""
    settings, agents = request.operations.settings, Items()
    if settings.public_reads or bearer_token(request.scope["headers"]):
        await admit(request)
        agents = await request.app.state["ard_agents"].items(request)
    entries = own_entries(publisher_of(settings), base_url(request))
    opening = msgspec.json.encode({"specVersion": "1.0", "host": {"displayName": NAME}, "entries": entries})
    return document(request, opening.removesuffix(b"]}") + (b"," if agents.encoded else b""), agents, b"]}")


@adapter.route("POST", "/ard/search")
async def ard_search(request: WebRequest) -> JsonObject:
    asked, operations = await request.payload(SearchRequest), request.operations
    publisher, source = publisher_of(operations.settings), f"{base_url(request)}/ard"
    start = _offset(asked.page_token)
    end = min(start + asked.page_size, _DEEPEST_RESULT)

    scores: dict[str, float] = {}
    for filters in alternatives(asked.query, publisher):
        for hit in (await operations.search.search(request.user, asked.query.text, filters, limit=end + 1)).items:
            scores[hit.agent_id] = max(hit.score, scores.get(hit.agent_id, 0))
    results = [
        agent_entry(publisher, entry) | {"score": min(100, round(100 * scores[agent_id])), "source": source}
        for agent_id in sorted(scores, key=lambda agent_id: -scores[agent_id])[start:end]
        if (entry := operations.browsing.peek(request.user, agent_id)) and entry.is_routable
    ]
    more = end < min(len(scores), _DEEPEST_RESULT)
    return {"results": results, "referrals": []} | ({"pageToken": to_cursor(str(end))} if more else {})


@adapter.route("GET", "/ard/agents")
async def ard_list(request: WebRequest) -> JsonObject:
    asked, publisher = request.query(ListRequest), publisher_of(request.operations.settings)
    by_name, descends = ordering(asked.order_by)
    wanted, after = conditions(asked.filter, publisher), _position(asked.page_token) or None
    entries = request.operations.browsing.routable(request.user, by_name=by_name)

    def passes(key: str) -> bool:
        return all(condition(entries[key]) for condition in wanted)

    bounds = (None, after) if descends else (after, None)
    rest = filter(passes, entries.irange(*bounds, inclusive=(False, False), reverse=descends))
    page = list(islice(rest, asked.page_size))
    total = sum(map(passes, entries)) if wanted else len(entries)
    reply = {"items": [agent_entry(publisher, entries[key]) for key in page], "total": total}
    return reply | ({"pageToken": to_cursor(page[-1])} if next(rest, None) else {})


@adapter.route("POST", "/ard/explore")
async def ard_explore() -> Response[JsonObject]:
    """Send the reply that ARD prescribes for a registry without this optional route."""
    message = "This registry has no /explore. /v1/skills and /v1/tags count its agents."
    return Response({"errorCode": "NOT_IMPLEMENTED", "message": message}, status_code=501)


def _position(page_token: str | None) -> str:
    try:
        return from_cursor(page_token or None)
    except InvalidRequest:
        raise InvalidRequest(_BAD_PAGE_TOKEN) from None


def _offset(page_token: str | None) -> int:
    position = _position(page_token) or "0"
    if not (position.isdecimal() and len(position) <= len(str(_DEEPEST_RESULT))):
        raise InvalidRequest(_BAD_PAGE_TOKEN)
    return int(position)
