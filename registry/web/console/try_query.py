"""Trying a query: what resolve and search answer, and why."""

from collections.abc import Awaitable
from itertools import islice
from typing import Any, Literal, TypeVar
from urllib.parse import urlencode

from msgspec.structs import asdict, replace

from registry.domain.approval import spelled_identity
from registry.domain.filters import Filters, select
from registry.protocol.errors import InvalidRequest, RegistryError
from registry.protocol.schemas import EVERY_NAMESPACE, Match, Skill, skill_identity
from registry.web.admission import base_url
from registry.web.console.forms import checked, refusal
from registry.web.console.pages import Html, may_call, page, render
from registry.web.console.request import ConsoleRequest
from registry.web.console.schema_fields import example_message
from registry.web.console.snippets import curl, python, send_message
from registry.web.console.text import skill_path

T = TypeVar("T")

_MOST_LEFT_OUT = 10
_REPEATING = ("tag", "capability", "label", "prefer", "namespace")


class TryQuery(Filters, frozen=True, kw_only=True):
    q: str | None = None
    by: Literal["question", "skill"] = "question"


@page("/try")
async def try_query(request: ConsoleRequest) -> Html:
    typed: dict[str, Any] = {}
    for name, value in request.query_fields:
        typed[name] = (*typed.get(name, ()), value.strip()) if name in _REPEATING else value.strip()
    try:
        checked({name: value for name, value in typed.items() if name in Filters.__struct_fields__}, Filters)
        query = request.asked(TryQuery)
        select(request.user, query.filters)  # raises if a label or version is malformed
    except InvalidRequest as error:
        return render(request, "try_query.html", error.status, typed=typed, **refusal(error, Filters.__struct_fields__))
    outcome = await _outcome(request, query, query.q) if query.q else {}
    return render(request, "try_query.html", typed=typed, **outcome)


async def _outcome(request: ConsoleRequest, query: TryQuery, text: str) -> dict[str, Any]:
    operations, me, url = request.operations, request.user, base_url(request)
    # Name the namespace, so that the copied code gives the same answer with any token.
    filters = replace(query.filters, namespace=query.namespace or (me.home,))
    if query.by == "skill":
        resolving, asked = operations.resolving.resolve(me, replace(filters, skill=text)), {"skill": text}
    else:
        resolving, asked = operations.resolving.resolve(me, filters, q=text), {"q": text}
    resolution, refused = await _attempt(resolving)
    found, failure = await _attempt(operations.search.search(me, text, query.filters))
    call_only = [name for name in me.call_namespaces if not me.can_read(name)]
    place = None
    if resolution:
        first = resolution.matches[0]
        place = spelled_identity(Skill(first.skill.id, first.skill.name)), first.namespace
    elif query.by == "skill":  # the gateway can find a skill that the token may call but not read
        unseen = [name for name in query.namespace or call_only if me.can_call(name) and not me.can_read(name)]
        place = (text, unseen[0]) if len(unseen) == 1 and unseen != [EVERY_NAMESPACE] else None
    to_resolve = _given(filters) | asked
    to_search = {"q": text} | _given(query.filters if request.signed_in else filters)
    return {
        "resolution": resolution,
        "refusal": refused,
        "left_out": _left_out(request, filters, resolution.matches[0]) if resolution else refused and refused.agents,
        "elsewhere": [] if resolution or query.by != "skill" else _elsewhere(request, filters, text),
        "target": _target(request, filters, *place) if place else None,
        "call_only": call_only,
        "found": found,
        "failure": failure,
        "resolve_curl": curl(f"{url}/v1/resolve", query=to_resolve, token=request.signed_in),
        "resolve_python": python(url, "resolve_all", to_resolve, token=request.signed_in),
        "search_curl": curl(f"{url}/v1/search", query=to_search, token=request.signed_in),
        "search_python": python(url, "search", to_search, token=request.signed_in),
    }


async def _attempt(operation: Awaitable[T]) -> tuple[T | None, RegistryError | None]:
    """Return an operation's result or its error. This page shows an error as it shows any other answer."""
    try:
        return await operation, None
    except RegistryError as refused:
        return None, refused


def _given(filters: Filters) -> dict[str, Any]:
    return {name: value for name, value in asdict(filters).items() if value not in (None, ())}


def _target(request: ConsoleRequest, filters: Filters, skill: str, namespace: str) -> dict[str, Any]:
    """Return where a message would go, and the code that sends one there."""
    url, narrowing = base_url(request), _given(replace(filters, skill=None, namespace=()))
    query = urlencode(narrowing, doseq=True)
    gateway_url = f"{url}/call/{skill_path(skill, namespace)}/" + (f"?{query}" if query else "")
    offers = request.operations.fleet.offers(request.user, namespace, skill)
    example = example_message(offers.example if offers else None)
    return {
        "skill": offers and offers.example,
        "query": narrowing | {"skill": skill, "namespace": namespace},
        "may_call": may_call(request, namespace),
        "curl": send_message(gateway_url, example),
        "python": python(url, "call", {"skill": skill, **example, "namespace": namespace} | narrowing),
    }


def _elsewhere(request: ConsoleRequest, filters: Filters, skill: str) -> list[str]:
    """Return the other namespaces in which the caller can see the skill."""
    counts = request.operations.browsing.counts(request.user, Filters(skill=skill[:2048]))
    return [] if "*" in filters.namespace else sorted({it.namespace for it in counts} - {*filters.namespace})


def _left_out(request: ConsoleRequest, filters: Filters, first: Match) -> list[dict[str, Any]]:
    """Return the agents that would also be handed out if they were live, in the shape that a refusal uses."""
    offers = request.operations.fleet.offers(request.user, first.namespace, skill_identity(first.skill))
    others = (entry for entry, _ in offers.others.values()) if offers else ()
    entries = filter(select(request.user, filters).admits, others)
    return [
        {
            "agent_id": entry.record.id,
            "name": entry.card and entry.card.name,
            "status": entry.condition,
            "reason": entry.reason,
        }
        for entry in islice(entries, _MOST_LEFT_OUT)
    ]


ROUTES = [try_query]
