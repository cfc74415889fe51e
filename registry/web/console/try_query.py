"""Trying a query: what resolve and search answer, and why."""

from collections.abc import Awaitable
from itertools import islice
from typing import Any, Literal, TypeVar

from msgspec.structs import asdict, replace

from registry.domain.filters import Filters
from registry.operations.fleet import NOT_LIVE
from registry.protocol.errors import RegistryError
from registry.protocol.schemas import Resolution
from registry.web.admission import base_url
from registry.web.console.pages import Html, page, render
from registry.web.console.request import ConsoleRequest
from registry.web.console.snippets import curl, python

T = TypeVar("T")

_MOST_LEFT_OUT = 10


class TryQuery(Filters, frozen=True, kw_only=True):
    q: str | None = None
    by: Literal["question", "skill"] = "question"


@page("/try")
async def try_query(request: ConsoleRequest) -> Html:
    query = request.asked(TryQuery)
    filters = {name: value for name, value in asdict(query.filters).items() if value not in (None, ())}
    outcome = await _outcome(request, query, query.q, filters) if query.q else {}
    return render(request, "try_query.html", query=query, filters=filters, **outcome)


async def _outcome(request: ConsoleRequest, query: TryQuery, text: str, given: dict[str, Any]) -> dict[str, Any]:
    operations, me, filters, url = request.operations, request.user, query.filters, base_url(request)
    if query.by == "skill":
        resolving, asked = operations.resolving.resolve(me, replace(filters, skill=text)), {"skill": text}
    else:
        resolving, asked = operations.resolving.resolve(me, filters, q=text), {"q": text}
    resolution, refusal = await _attempt(resolving)
    found, failure = await _attempt(operations.search.search(me, text, filters))
    to_resolve, to_search = given | asked, {"q": text} | given
    return {
        "resolution": resolution,
        "refusal": refusal,
        "left_out": _left_out(request, filters, resolution) if resolution else refusal and refusal.agents,
        "found": found,
        "failure": failure,
        "resolve_curl": curl(f"{url}/v1/resolve", query=to_resolve, token=request.signed_in),
        "resolve_python": python(url, "match", "resolve", to_resolve),
        "search_curl": curl(f"{url}/v1/search", query=to_search, token=request.signed_in),
        "search_python": python(url, "hits", "search", to_search),
    }


async def _attempt(operation: Awaitable[T]) -> tuple[T | None, RegistryError | None]:
    """Here a refusal is an answer to show, like any other."""
    try:
        return await operation, None
    except RegistryError as refusal:
        return None, refusal


def _left_out(request: ConsoleRequest, filters: Filters, resolution: Resolution) -> list[dict[str, Any]]:
    """Agents that would have been handed out too, were they live. A refusal lists them in the same shape."""
    filters = replace(
        filters, skill=resolution.matches[0].skill.id, namespace=filters.namespace or (request.user.home,)
    )
    entries = islice(request.operations.browsing.entries(request.user, filters, NOT_LIVE), _MOST_LEFT_OUT)
    return [
        {"agent_id": it.record.id, "name": it.card and it.card.name, "status": it.status, "reason": it.reason}
        for it in entries
    ]


ROUTES = [try_query]
