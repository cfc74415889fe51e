"""The list of skills, with the fewest live replicas first, and the page of each skill's replicas and traffic."""

from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from litestar.params import FromPath

from registry.domain.approval import spelled_identity
from registry.domain.entry import Entry
from registry.operations.fleet import Offers, Redundancy, Window
from registry.protocol.errors import NotFound, RegistryUnavailable
from registry.protocol.schemas import Skill, Withheld, skill_identity, skill_key
from registry.web.admission import base_url
from registry.web.console import activity, snippets
from registry.web.console.diagnosis import version_at_fault
from registry.web.console.pages import Html, may_call, page, render
from registry.web.console.paging import AsOf, PagedQuery, Start, window
from registry.web.console.periods import Period, PeriodQuery
from registry.web.console.request import ConsoleRequest
from registry.web.console.schema_fields import example_message, fields_of
from registry.web.console.text import skill_path

_MOST_NAMED, _REPLICAS_A_PAGE = 3, 8


class SkillsQuery(PagedQuery, frozen=True, kw_only=True):
    live: Redundancy | None = None


class SkillQuery(PeriodQuery, frozen=True, kw_only=True):
    start: Start = 0
    as_of: AsOf = None

    def window(self, now: float) -> Window:
        return window(self.start, _REPLICAS_A_PAGE, self.as_of, now)


class Queue(NamedTuple):
    """The slots and waiting calls of those live replicas of a skill that have `max_tasks`."""

    slots: int
    in_use: dict[str, int]  # by agent id, over all nodes
    waiting_owners: int  # a lower bound on the owners with waiting calls, over all nodes
    waiting_here: int


@page("/skills")
async def skills(request: ConsoleRequest) -> Html:
    query, me, fleet = request.asked(SkillsQuery), request.user, request.operations.fleet
    rows = fleet.skills(me, query.filters, query.q or "", query.live, query.window(request.operations.clock()))
    named = [list(islice(offers.live_first(), _MOST_NAMED)) for offers in rows.items]
    places = [(entry.record.namespace, skill_identity(skill)) for (entry, skill), *_ in named]
    failing = set()
    if places and _sees_usage(request):
        with suppress(RegistryUnavailable):  # the rest of the page needs no database
            failing = await request.operations.usage.failing_skills(me, places)
    return render(
        request,
        "skills.html",
        query=query,
        rows=rows,
        named=named,
        is_failing=[place in failing for place in places],
        namespaces=fleet.namespaces(me),
    )


@page("/skills/{namespace:str}/{skill:str}")
async def show_skill(request: ConsoleRequest, namespace: FromPath[str], skill: FromPath[str]) -> Html:
    """A skill that is withheld or gone keeps its page, for as long as its usage is kept."""
    query, me, operations = request.asked(SkillQuery), request.user, request.operations
    now, fleet = operations.clock(), operations.fleet
    if me.can_read(namespace) and (offered := operations.usage.offered_skill(namespace, skill)):
        skill = spelled_identity(offered)  # the URL may give the skill's name instead of its id
    withheld = list(islice(fleet.withheld(me, namespace, skill), _REPLICAS_A_PAGE))
    if not (withheld or fleet.offers(me, namespace, skill) or await _was_used(request, namespace, skill)):
        raise NotFound(f"No agent offers {skill[:100]!r} in the namespace {namespace[:100]!r}.", code="unknown_skill")
    period = query.period(now) or Period.latest("1h", now)
    replicas = fleet.replicas(me, namespace, skill, query.window(now))
    seen = queue = None
    if _sees_usage(request):
        with suppress(RegistryUnavailable):  # the rest of the page needs no database
            ids = [entry.record.id for entry in replicas.items]
            seen = await activity.of_skill(request, namespace, skill, ids, period)
            queue = await _queue(request, namespace, skill)
    offers = fleet.offers(me, namespace, skill) or Offers({}, {})
    described = offers.example if offers.counts[1] else _as_withheld(withheld, skill)
    return render(
        request,
        "skill.html",
        namespace=namespace,
        skill=described,
        offers=offers,
        withheld=withheld,
        replicas=replicas,
        sampled=sum(bool(entry.record.samples) for entry, _ in offers.live.values()),
        fields_of=fields_of,
        query=query,
        period=period,
        activity=seen,
        version_at_fault=seen and version_at_fault(seen.traffic.versions),
        queue=queue,
        calls_per_minute=operations.gateway.capacity.limits.calls_per_minute(namespace, skill_key(skill)),
        may_call=may_call(request, namespace),
        **_ways_to_call(request, namespace, described),
    )


def _sees_usage(request: ConsoleRequest) -> bool:
    return request.signed_in and not request.operations.health.database_is_away


async def _was_used(request: ConsoleRequest, namespace: str, skill: str) -> bool:
    if not (_sees_usage(request) and (namespace + skill).isprintable()):  # a database refuses some characters
        return False
    ever = request.operations.clock()
    return bool(await request.operations.usage.skill_callers(request.user, namespace, skill, seconds=ever))


def _as_withheld(withheld: list[tuple[Entry, Withheld]], id: str) -> Skill:
    """Return a withheld skill as its card describes it. For a skill that is gone, only the id is known."""
    skills = (skill for entry, _ in withheld if entry.stored_card for skill in entry.stored_card.card.skills)
    return next((skill for skill in skills if skill_identity(skill) == skill_key(id)), Skill(id, id))


async def _queue(request: ConsoleRequest, namespace: str, skill: str) -> Queue | None:
    capacity, place = request.operations.gateway.capacity, (namespace, skill_key(skill))
    limits = dict(capacity.limits.max_tasks.get(place, {}))
    if not (loads := await capacity.load(request.user, limits)):
        return None
    waits = capacity.waits.by_skill.get(place)
    in_use = {id: load.slots_in_use for id, load in loads.items()}
    owners = max(load.waiting_owners for load in loads.values())
    return Queue(sum(limits.values()), in_use, owners, waits.waiting if waits else 0)


def _ways_to_call(request: ConsoleRequest, namespace: str, skill: Skill) -> dict[str, Any]:
    id, example, url = spelled_identity(skill), example_message(skill), base_url(request)
    gateway_url = f"{url}/call/{skill_path(id, namespace)}/"
    return {
        "gateway_url": gateway_url,
        "call_curl": snippets.send_message(gateway_url, example),
        "call_python": snippets.python(url, "call", {"skill": id, **example, "namespace": namespace}),
    }


ROUTES = [skills, show_skill]
