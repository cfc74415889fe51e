"""One check of one agent: fetch its card, verify it, probe its endpoints, and give a verdict."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace
from yarl import URL

from registry.cards import same_but_for_signatures, verify_signature
from registry.crawler.discovery import FoundCard, KnownCard, MissingCard, find_card
from registry.crawler.endpoints import EndpointReport, OnFirstTry, ProbePlan, RivalsAt, probe_endpoints
from registry.domain.address_policy import Reach
from registry.domain.records import AgentRecord, CheckResult, Holding, PublishedCard, Verdict
from registry.domain.urls import is_same_origin
from registry.outbound.client import OutboundClient, OutboundError
from registry.protocol.schemas import Endpoint, Problem, RecordKind, Signature
from registry.store.database import DatabaseUnavailable
from registry.store.schedule import Claim

# A signature is verified again this often, since keys are rotated and withdrawn while the card stays the same.
_SIGNATURE_SECONDS = 300
_CARD_GRACE = 0.3

# Returns the published bytes of a stored card, by its digest.
LoadCard = Callable[[str], Awaitable[bytes | None]]


class Findings(Struct, frozen=True):
    verdict: Verdict
    card: PublishedCard | None = None  # set only if the card is new
    dialect: str | None = None
    source: str | None = None  # where to look for the card first next time, with `etag`
    etag: str | None = None
    silent: bool = False  # nothing answered, which may be our own network's fault
    retry_after: float = 0.0
    other_kind: RecordKind | None = None  # what the URL serves, if that is not what the record says
    skipped_card: bool = False
    stale: bool = False  # it is live but unconfirmed, as when the endpoint answers and the card is not served
    holding: Holding | None = None  # None leaves the agent's holding unchanged


async def inspect(
    outbound: OutboundClient,
    claim: Claim,
    now: float,
    on_first_try: OnFirstTry = lambda silent: False,
    *,
    load_card: LoadCard | None = None,
    rivals_at: RivalsAt | None = None,
) -> Findings:
    agent, last = claim.agent, claim.agent.verdict
    # The known endpoints are probed while the card is fetched, so that a slow card does not delay a failed probe.
    early_plan = _plan(agent, last, claim.interfaces, rivals_at)
    async with asyncio.TaskGroup() as tasks:
        early = tasks.create_task(probe_endpoints(outbound, early_plan, on_first_try)) if claim.interfaces else None
        search = tasks.create_task(
            find_card(outbound, URL(agent.url, encoded=True), agent.reach, _known_card(claim, now))
        )
        result = await (_search_unless_probe_fails(search, early) if early and last.outcome == "live" else search)
        if isinstance(result, FoundCard):
            verdict, interfaces = await _with_fetched_card(outbound, claim, result, load_card)
        elif result.kind == "gone":
            if early:
                early.cancel()
            reason, problems = result.problems[0].message, _signature_problems(last) + result.problems
            return Findings(
                replace(last, outcome="down", reason=reason, endpoints=(), guarded=False, problems=problems)
            )
        else:
            verdict, interfaces = _without_fetched_card(claim, result)
        if not interfaces:
            assert isinstance(result, MissingCard)
            other_kind: RecordKind | None = "catalog" if result.kind == "catalog" else None
            return Findings(_with_no_card(result, last), retry_after=result.retry_after, other_kind=other_kind)
        plan = _plan(agent, verdict, interfaces, rivals_at)
        if early and plan != early_plan:
            early.cancel()
        probed = await (early if early and plan == early_plan else probe_endpoints(outbound, plan))
    verdict = _with_probe(verdict, probed)
    if isinstance(result, FoundCard):
        card = result.published if verdict.card_digest != last.card_digest else None
        return Findings(verdict, card, result.dialect, result.source, result.etag, probed.silent, probed.retry_after)
    is_unconfirmed = verdict.outcome == "live" and verdict.card_url is not None
    if is_unconfirmed and last.outcome != "live":  # another agent may have taken the URL while this one was down
        reason = f"Something answers there, but it is not live until its card is served again. {_first_error(result)}"
        verdict, is_unconfirmed = replace(verdict, outcome="down", reason=reason, endpoints=(), guarded=False), False
    return Findings(verdict, silent=probed.silent, retry_after=probed.retry_after, stale=is_unconfirmed)


async def _search_unless_probe_fails(
    search: asyncio.Task[FoundCard | MissingCard], probing: asyncio.Task[EndpointReport]
) -> FoundCard | MissingCard:
    """Wait for the card search.

    If the probe fails first, wait only a moment more, in case the card names a new endpoint.
    """
    await asyncio.wait([search, probing], return_when=asyncio.FIRST_COMPLETED)
    if not search.done() and not probing.result().endpoints:
        await asyncio.wait([search], timeout=_CARD_GRACE)
        if search.cancel():
            return MissingCard("unreachable", ())
    return await search


async def confirm(
    outbound: OutboundClient, claim: Claim, on_first_try: OnFirstTry, rivals_at: RivalsAt
) -> Findings | None:
    """Check a live agent by its probe alone. Return None if the answer has changed, so that a full check is needed."""
    last = claim.agent.verdict
    probed = await probe_endpoints(outbound, _plan(claim.agent, last, claim.interfaces, rivals_at), on_first_try)
    if probed.silent:
        return Findings(_with_probe(replace(last, problems=_signature_problems(last)), probed), silent=True)
    is_unchanged = (probed.endpoints, probed.reason) == (last.endpoints, last.reason)
    return Findings(last, retry_after=probed.retry_after, skipped_card=True) if is_unchanged else None


def _with_probe(verdict: Verdict, probed: EndpointReport) -> Verdict:
    return replace(
        verdict,
        outcome="live" if probed.endpoints else "down",
        reason=probed.reason,
        endpoints=probed.endpoints,
        guarded=probed.guarded,
        problems=verdict.problems + probed.problems,
    )


def _known_card(claim: Claim, now: float) -> KnownCard | None:
    check, last = claim.check, claim.agent.verdict
    if not (check.card_source and last.card_url and last.card_digest):
        return None
    if last.signature != "none" and claim.needs_full_check(now, _SIGNATURE_SECONDS):
        return KnownCard(check.card_source, digest="", etag=None)  # so that it is read and verified as a new one
    # An ETag means nothing to another server that has taken the URL meanwhile.
    return KnownCard(check.card_source, last.card_digest, check.etag if claim.was_live else None)


async def _with_fetched_card(
    outbound: OutboundClient, claim: Claim, found: FoundCard, load_card: LoadCard | None
) -> tuple[Verdict, tuple[Endpoint, ...]]:
    last, reply = claim.agent.verdict, found.reply
    # Drop the query after a redirect, since it may hold a signature that differs every time.
    card_url = found.source if str(reply.url) == found.source else str(reply.url.with_query(None))
    verdict = Verdict(card_digest=found.digest, card_url=card_url, card_is_public=reply.public)
    if not found.published:
        return replace(verdict, signature=last.signature, problems=_signature_problems(last)), claim.interfaces
    card = found.published.record.card
    key_sets: dict[str, bytes | None] = {}

    async def fetch_keys(url: str) -> bytes | None:
        if url not in key_sets:
            key_sets[url] = await _fetch_keys(outbound, Reach.PUBLIC if reply.public else claim.agent.reach, url)
        return key_sets[url]

    async def verify(data: bytes) -> tuple[Signature, tuple[Problem, ...]]:
        if not card.signed:
            return "none", ()
        trusted = outbound.settings.trusted_key_origin
        return await verify_signature(data, card_url=card_url, trusted_origins=trusted, fetch=fetch_keys)

    signature, problems = await verify(reply.body)
    # Some SDKs sign the card afresh for each request, and replicas may order its keys differently. That is no new
    # version, so keep the stored bytes if their signature verifies the same way.
    stored: bytes | None = None
    if load_card and last.card_digest and last.card_digest != found.digest:
        with suppress(DatabaseUnavailable):  # at worst, the history gets a needless version
            stored = await load_card(last.card_digest)
    if stored is not None and await asyncio.to_thread(same_but_for_signatures, stored, reply.body):
        is_as_good = await verify(stored) == (signature, problems)
        verdict = replace(verdict, card_digest=last.card_digest if is_as_good else found.digest)
    return replace(verdict, signature=signature, problems=problems), card.interfaces


def _without_fetched_card(claim: Claim, miss: MissingCard) -> tuple[Verdict, tuple[Endpoint, ...]]:
    """Fall back on the card that was sent with the registration, or on the last good one."""
    last, sent = claim.agent.verdict, claim.agent.sent_card_digest
    has_fetched_card = last.card_url is not None and claim.was_live
    if sent and (not has_fetched_card or miss.kind in ("guarded", "elsewhere", "neighbour", "missing")):
        return Verdict(card_digest=sent), claim.sent_interfaces
    if last.card_url is None:
        return last, ()
    return replace(last, problems=_signature_problems(last) + miss.problems), claim.interfaces


def _with_no_card(miss: MissingCard, last: Verdict) -> Verdict:
    may_be_transient = last.card_digest or miss.kind in ("unreachable", "failing")
    outcome: CheckResult = "down" if may_be_transient else "invalid"
    return Verdict(outcome, _first_error(miss), last.card_digest, problems=miss.problems)


def _first_error(miss: MissingCard) -> str:
    return next(problem.message for problem in miss.problems if problem.severity == "error")


def _signature_problems(verdict: Verdict) -> tuple[Problem, ...]:
    return tuple(problem for problem in verdict.problems if problem.code.startswith("signature"))


async def _fetch_keys(outbound: OutboundClient, card_reach: Reach, url: str) -> bytes | None:
    try:
        key_url = URL(url)
        trusted = any(is_same_origin(key_url, URL(origin)) for origin in outbound.settings.trusted_key_origin)
        reply = await outbound.fetch(key_url, Reach.OPERATOR if trusted else card_reach, same_origin=True)
    except (OutboundError, ValueError):
        return None
    return reply.body if reply.status == 200 else None


def _plan(
    agent: AgentRecord, verdict: Verdict, interfaces: tuple[Endpoint, ...], rivals_at: RivalsAt | None
) -> ProbePlan:
    with_verdict = replace(agent, verdict=verdict)
    return ProbePlan(
        interfaces,
        served_from=with_verdict.served_from,
        card_url=verdict.card_url,
        pin_origin=agent.pin_origin,
        reach=with_verdict.endpoint_reach,
        mode=agent.probe,
        published=agent.verdict.endpoints,
        second_try=agent.verdict.outcome != "down",
        rivals_at=rivals_at,
    )
