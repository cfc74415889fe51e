"""Skills, with those that one failure would take away first, and each skill's replicas and traffic."""

from contextlib import suppress
from itertools import islice
from typing import Any

from litestar.params import FromPath

from registry.domain.approval import spelled_identity
from registry.operations.fleet import Offers, Redundancy, Window
from registry.protocol.errors import NotFound, RegistryUnavailable
from registry.web.admission import base_url
from registry.web.console import snippets
from registry.web.console.availability import SPANS, Span
from registry.web.console.pages import Html, may_call, page, render
from registry.web.console.paging import AsOf, PagedQuery, Start, window
from registry.web.console.request import ConsoleRequest
from registry.web.console.text import skill_path
from registry.web.console.traffic import Traffic
from registry.web.queries import NoQuery

_MOST_NAMED, _REPLICAS_A_PAGE = 3, 8


class SkillsQuery(PagedQuery, frozen=True, kw_only=True):
    live: Redundancy | None = None


class SkillQuery(NoQuery, frozen=True, kw_only=True):
    span: Span = "1h"
    start: Start = 0
    as_of: AsOf = None

    def window(self, now: float) -> Window:
        return window(self.start, _REPLICAS_A_PAGE, self.as_of, now)

    @property
    def kept(self) -> dict[str, Any]:
        return {"span": self.span}


@page("/skills")
async def skills(request: ConsoleRequest) -> Html:
    query, me, fleet = request.asked(SkillsQuery), request.user, request.operations.fleet
    rows = fleet.skills(me, query.filters, query.q or "", query.live, query.window(request.operations.clock()))
    named = [list(islice(offers.live_first(), _MOST_NAMED)) for offers in rows.items]
    return render(request, "skills.html", query=query, rows=rows, named=named, namespaces=fleet.namespaces(me))


@page("/skills/{namespace:str}/{skill:str}")
async def show_skill(request: ConsoleRequest, namespace: FromPath[str], skill: FromPath[str]) -> Html:
    query = request.asked(SkillQuery)
    _offers(request, namespace, skill)  # so that only names that exist reach the database
    replicas = request.operations.fleet.replicas(
        request.user, namespace, skill, query.window(request.operations.clock())
    )
    usage = await _usage(request, namespace, skill, [it.record.id for it in replicas.items], SPANS[query.span])
    offers = _offers(request, namespace, skill)
    id, example = spelled_identity(offers.example), next(iter(offers.example.examples), "Hello")
    gateway_url = f"{base_url(request)}/call/{skill_path(id, namespace)}/"
    return render(
        request,
        "skill.html",
        namespace=namespace,
        id=id,
        offers=offers,
        replicas=replicas,
        query=query,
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


async def _usage(
    request: ConsoleRequest, namespace: str, skill: str, agent_ids: list[str], seconds: int
) -> dict[str, Any]:
    operations, me = request.operations, request.user
    if request.signed_in and not operations.health.database_is_away:
        with suppress(RegistryUnavailable):  # the rest comes from memory
            now = operations.clock()
            usage = await operations.usage.of_skill(me, namespace, skill, agent_ids, now - seconds, now + 60)
            return {"traffic": Traffic(usage, seconds, now), "callers": usage.callers}
    return {"traffic": None, "callers": None}


ROUTES = [skills, show_skill]
