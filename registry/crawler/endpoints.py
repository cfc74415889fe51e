"""Which of a card's interfaces answer, and at what URL."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from registry.cards import Card, candidates, guesses, repair_problem
from registry.cards.model import GRPC
from registry.crawler.answers import ProbeResult
from registry.crawler.neighbours import CONTESTED, Whose, whose_endpoint
from registry.crawler.probes import probe
from registry.domain.address_policy import Reach
from registry.domain.credentials import REFUSED
from registry.outbound.client import OutboundClient
from registry.protocol.schemas import Endpoint, ProbeMode, Problem

# Called after a probe's first try, with whether it met only silence. If it returns True, there is no second try.
OnFirstTry = Callable[[bool], bool | None]
# Returns the cards of the other registered agents that may be at an endpoint.
RivalsAt = Callable[[Endpoint], Awaitable[Sequence[Card]]]

_PROBLEM_CODES = {"not_allowed": "address_not_allowed", "credential_refused": REFUSED}


class ProbePlan(Struct, frozen=True):
    """Everything that decides what is probed, and how."""

    interfaces: tuple[Endpoint, ...]
    served_from: str
    card_url: str | None  # None if the card was sent with the registration
    pin_origin: bool
    reach: Reach
    mode: ProbeMode
    published: tuple[Endpoint, ...]  # those that answered last time
    second_try: bool  # whether to retry transient failures of the bindings that answered last time
    rivals_at: RivalsAt | None


class EndpointReport(Struct, frozen=True):
    endpoints: tuple[Endpoint, ...]  # those that answer
    problems: tuple[Problem, ...]
    reason: str | None
    guarded: bool
    silent: bool
    retry_after: float


class _Attempt(Struct, frozen=True):
    advertised: Endpoint
    used: Endpoint
    answer: ProbeResult
    works: bool

    @property
    def may_be_transient(self) -> bool:
        return self.answer.kind in ("silent", "broken")

    @property
    def sentence(self) -> str:
        return f"The endpoint {self.used.url} {self.answer.message}."


async def probe_endpoints(
    outbound: OutboundClient, plan: ProbePlan, on_first_try: OnFirstTry = lambda silent: False
) -> EndpointReport:
    attempts = await _try_all(outbound, plan, plan.interfaces)
    is_settled = on_first_try(_all_silent(attempts, plan)) or not plan.second_try
    if not is_settled and (again := [it.advertised for it in _relied_on(attempts, plan) if it.may_be_transient]):
        retried = {attempt.advertised: attempt for attempt in await _try_all(outbound, plan, again)}
        attempts = [retried.get(attempt.advertised, attempt) for attempt in attempts]
    working = [attempt for attempt in attempts if attempt.works]
    guarded = bool(working) and working[0].answer.kind == "guarded"
    reason = None if working else attempts[0].sentence
    if guarded:
        reason = f"{working[0].sentence} It is guarded, so a gateway may be the one answering."
    return EndpointReport(
        endpoints=tuple(dict.fromkeys(attempt.used for attempt in working)),
        problems=tuple(
            dict.fromkeys(problem for attempt in attempts for problem in _problems(attempt, plan, bool(working)))
        ),
        reason=reason,
        guarded=guarded,
        silent=_all_silent(attempts, plan),
        retry_after=max(attempt.answer.retry_after for attempt in attempts),
    )


async def _try_all(outbound: OutboundClient, plan: ProbePlan, interfaces: Sequence[Endpoint]) -> list[_Attempt]:
    if len(interfaces) == 1:  # the usual case, which needs no extra asyncio task
        return [await _try(outbound, plan, interfaces[0])]
    return await asyncio.gather(*(_try(outbound, plan, interface) for interface in interfaces))


async def _try(outbound: OutboundClient, plan: ProbePlan, interface: Endpoint) -> _Attempt:
    failures: list[_Attempt] = []
    for candidate in candidates(interface, plan.served_from, pin_origin=plan.pin_origin):
        whose = await _whose(outbound, plan, interface, candidate, failures)
        if whose == "contested":
            return _Attempt(interface, candidate, ProbeResult("no_agent", CONTESTED), False)
        if whose == "anothers":
            continue
        answer, used = await probe(outbound, candidate, plan.reach)
        attempt = _Attempt(interface, used, answer, answer.passes(plan.mode))
        if attempt.works:
            return attempt
        failures.append(attempt)
    if failures:
        return max(failures, key=lambda attempt: attempt.may_be_transient)  # so that the interface gets its second try
    unusable = replace(interface, url="that the card names")  # it may hold a password
    if guesses(interface, plan.served_from, pin_origin=plan.pin_origin):
        answer = ProbeResult("no_agent", "works only on the agent's own machine, and the card is no longer served")
    else:
        answer = ProbeResult("not_allowed", "is no usable URL. Give one that starts with http:// or https://")
    return _Attempt(interface, unusable, answer, False)


async def _whose(
    outbound: OutboundClient, plan: ProbePlan, interface: Endpoint, candidate: Endpoint, failures: list[_Attempt]
) -> Whose:
    """Decide whose endpoint a candidate URL is.

    A guessed URL is the agent's own only if the agent was not found at a better one, and nothing shows that a neighbour
    is there.
    """
    if candidate == interface and not failures:
        return "own"  # the usual case
    if candidate not in guesses(interface, plan.served_from, pin_origin=plan.pin_origin):
        return "own"
    if candidate.binding != GRPC and any(it.may_be_transient or it.answer.kind == "no_method" for it in failures):
        return "anothers"  # the agent is at an earlier candidate, and is failing
    rivals = await plan.rivals_at(candidate) if plan.rivals_at else ()
    if not rivals and any(endpoint.url == candidate.url for endpoint in plan.published):
        return "own"
    return await whose_endpoint(outbound, candidate, plan.card_url, plan.reach, rivals)


def _problems(attempt: _Attempt, plan: ProbePlan, agent_is_live: bool) -> list[Problem]:
    if not attempt.works:
        code = _PROBLEM_CODES.get(attempt.answer.kind, "endpoint_down")
        return [Problem("warning" if agent_is_live else "error", code, "supportedInterfaces", attempt.sentence)]
    # With a pinned origin, the changed URL is what the owner asked for, so it gets no warning.
    advertised = replace(attempt.advertised, url=attempt.used.url) if plan.pin_origin else attempt.advertised
    return [repair] if (repair := repair_problem(advertised, attempt.used)) else []


def _relied_on(attempts: list[_Attempt], plan: ProbePlan) -> list[_Attempt]:
    bindings = {endpoint.binding for endpoint in plan.published}
    return [attempt for attempt in attempts if attempt.advertised.binding in bindings] or attempts


def _all_silent(attempts: list[_Attempt], plan: ProbePlan) -> bool:
    silent = all(attempt.answer.kind == "silent" for attempt in _relied_on(attempts, plan))
    return silent and not any(attempt.works for attempt in attempts)
