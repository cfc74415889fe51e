"""Skills, with those that one failure would take away first, and each skill's replicas and traffic."""

from contextlib import suppress
from itertools import islice
from typing import Any

from litestar.params import FromPath

from registry.domain.approval import spelled_identity
from registry.domain.entry import Entry
from registry.operations.fleet import Offers, Redundancy
from registry.protocol.errors import NotFound, RegistryUnavailable
from registry.web.admission import base_url
from registry.web.console import snippets
from registry.web.console.availability import SPANS, Span
from registry.web.console.pages import Html, may_call, page, render
from registry.web.console.paging import PagedQuery
from registry.web.console.request import ConsoleRequest
from registry.web.console.text import skill_path
from registry.web.console.traffic import Traffic
from registry.web.queries import NoQuery

_MOST_NAMED, _MOST_REPLICAS = 3, 12


class SkillsQuery(PagedQuery, frozen=True, kw_only=True):
    live: Redundancy | None = None


class SkillQuery(NoQuery, frozen=True, kw_only=True):
    span: Span = "1h"


@page("/skills")
async def skills(request: ConsoleRequest) -> Html:
    query, me, fleet = request.asked(SkillsQuery), request.user, request.operations.fleet
    rows = fleet.skills(me, query.filters, query.q or "", query.live, query.window)
    named = [list(islice(offers.live_first(), _MOST_NAMED)) for offers in rows.items]
    return render(request, "skills.html", query=query, rows=rows, named=named, namespaces=fleet.namespaces(me))


@page("/skills/{namespace:str}/{skill:str}")
async def show_skill(request: ConsoleRequest, namespace: FromPath[str], skill: FromPath[str]) -> Html:
    span = request.asked(SkillQuery).span
    _offers(request, namespace, skill)  # so that only names that exist reach the database
    usage = await _usage(request, namespace, skill, SPANS[span])
    offers = _offers(request, namespace, skill)
    id, example = spelled_identity(offers.example), next(iter(offers.example.examples), "Hello")
    gateway_url = f"{base_url(request)}/call/{skill_path(id, namespace)}/"
    return render(
        request,
        "skill.html",
        namespace=namespace,
        id=id,
        offers=offers,
        replicas=_replicas(offers, usage["traffic"]),
        span=span,
        spans=SPANS,
        may_call=may_call(request, namespace),
        gateway_url=gateway_url,
        call_curl=snippets.send_message(gateway_url, example),
        call_python=snippets.python(base_url(request), "call", {"skill": id, "text": example, "namespace": namespace}),
        **usage,
    )


def _offers(request: ConsoleRequest, namespace: str, skill: str) -> Offers:
    if offers := request.operations.fleet.offers(request.user, namespace, skill):
        return offers
    raise NotFound(f"No agent offers {skill[:100]!r} in the namespace {namespace[:100]!r}.", code="unknown_skill")


async def _usage(request: ConsoleRequest, namespace: str, skill: str, seconds: int) -> dict[str, Any]:
    operations, me = request.operations, request.user
    if request.signed_in and not operations.health.database_is_away:
        with suppress(RegistryUnavailable):  # the rest comes from memory
            step, points = await operations.usage.time_series(me, namespace, skill, seconds=seconds)
            callers = await operations.usage.skill_callers(me, namespace, skill, seconds=seconds)
            return {"traffic": Traffic(points, step, seconds, operations.clock()), "callers": callers}
    return {"traffic": None, "callers": None}


def _replicas(offers: Offers, traffic: Traffic | None) -> list[Entry]:
    """Of many, a few that are out and those with the most failures and calls. Their order does not change."""
    busiest = traffic.busiest() if traffic else []
    used = filter(None, (offers.live.get(id) or offers.others.get(id) for id in busiest))
    candidates = (
        *islice(offers.others.values(), 3),
        *islice(used, _MOST_REPLICAS),
        *islice(offers.live_first(), _MOST_REPLICAS),
    )
    chosen = list(dict.fromkeys(entry for entry, _ in candidates))[:_MOST_REPLICAS]
    return sorted(chosen, key=lambda entry: entry.order)


ROUTES = [skills, show_skill]
