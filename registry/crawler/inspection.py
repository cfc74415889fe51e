"""One check of one agent: fetch its card, verify it, probe its endpoints, and give a verdict."""

import asyncio
from collections.abc import Callable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace
from yarl import URL

from registry.cards import verify_signature
from registry.crawler.discovery import Found, Known, Miss, find_card
from registry.crawler.endpoints import Plan, Survey, survey
from registry.domain.address_policy import Reach
from registry.domain.records import AgentRecord, PublishedCard, Verdict
from registry.domain.urls import is_same_origin
from registry.outbound.client import OutboundClient, OutboundError
from registry.protocol.schemas import Endpoint, Problem, RecordKind
from registry.store.schedule import Claim

# Keys rotate and get withdrawn while the card stays the same.
_SIGNATURE_SECONDS = 300
_CARD_GRACE = 0.3


class Findings(Struct, frozen=True):
    verdict: Verdict
    card: PublishedCard | None = None  # a new one
    dialect: str | None = None
    source: str | None = None  # where to look first next time, and with what ETag
    etag: str | None = None
    silent: bool = False  # nothing answered, which may be our own network's fault
    retry_after: float = 0.0
    other_kind: RecordKind | None = None  # what the URL serves, if that is not what the record says


async def inspect(
    outbound: OutboundClient, claim: Claim, now: float, on_first_try: Callable[[bool], None] = lambda silent: None
) -> Findings:
    agent, last = claim.agent, claim.agent.verdict
    # The known endpoints are probed while the card is fetched, so that a slow card cannot delay bad news.
    early_plan = _plan(agent, last, claim.interfaces)
    async with asyncio.TaskGroup() as tasks:
        early = tasks.create_task(survey(outbound, early_plan, on_first_try)) if claim.interfaces else None
        search = tasks.create_task(
            find_card(outbound, URL(agent.url, encoded=True), agent.reach, _known_card(claim, now))
        )
        result = await (_unless_bad_news(search, early) if early and last.outcome == "live" else search)
        if isinstance(result, Found):
            verdict, interfaces = await _with_fetched_card(outbound, claim, result)
        else:
            verdict, interfaces = _without_fetched_card(claim, result)
        if not interfaces:
            assert isinstance(result, Miss)
            other_kind: RecordKind | None = "catalog" if result.kind == "catalog" else None
            return Findings(_with_no_card(result, last), retry_after=result.retry_after, other_kind=other_kind)
        plan = _plan(agent, verdict, interfaces)
        if early and plan != early_plan:
            early.cancel()
        probed = await (early if early and plan == early_plan else survey(outbound, plan))
    verdict = replace(
        verdict,
        outcome="live" if probed.endpoints else "down",
        reason=probed.reason,
        endpoints=probed.endpoints,
        guarded=probed.guarded,
        problems=verdict.problems + probed.problems,
    )
    if isinstance(result, Found):
        return Findings(
            verdict, result.published, result.dialect, result.source, result.etag, probed.silent, probed.retry_after
        )
    return Findings(verdict, silent=probed.silent, retry_after=probed.retry_after)


async def _unless_bad_news(search: asyncio.Task[Found | Miss], probing: asyncio.Task[Survey]) -> Found | Miss:
    """Once a live agent has failed its probe, its card has only a moment more to name a new endpoint."""
    await asyncio.wait([search, probing], return_when=asyncio.FIRST_COMPLETED)
    if not search.done() and not probing.result().endpoints:
        await asyncio.wait([search], timeout=_CARD_GRACE)
        if search.cancel():
            return Miss("unreachable", ())
    return await search


async def confirm(outbound: OutboundClient, claim: Claim, on_first_try: Callable[[bool], None]) -> Findings | None:
    """Half a check, for a crawler over budget: the probe alone. None if that shows a full check to be needed."""
    last = claim.agent.verdict
    probed = await survey(outbound, replace(_plan(claim.agent, last, claim.interfaces), second_try=False), on_first_try)
    unchanged = (probed.endpoints, probed.reason) == (last.endpoints, last.reason)
    return Findings(last, retry_after=probed.retry_after) if unchanged else None


def _known_card(claim: Claim, now: float) -> Known | None:
    check, last = claim.check, claim.agent.verdict
    if not (check.card_source and last.card_url and last.card_digest):
        return None
    if last.signature != "none" and claim.needs_full_check(now, _SIGNATURE_SECONDS):
        return Known(check.card_source, digest="", etag=None)  # so that it is read and verified as a new one
    return Known(check.card_source, last.card_digest, check.etag)


async def _with_fetched_card(
    outbound: OutboundClient, claim: Claim, found: Found
) -> tuple[Verdict, tuple[Endpoint, ...]]:
    last, reply = claim.agent.verdict, found.reply
    # Without its query, which after a redirect may be a signed one that differs every time.
    card_url = found.source if str(reply.url) == found.source else str(reply.url.with_query(None))
    verdict = Verdict(card_digest=found.digest, card_url=card_url, card_is_public=reply.public)
    if not found.published:
        return replace(verdict, signature=last.signature, problems=_signature_problems(last)), claim.interfaces
    card = found.published.record.card
    if card.signed:
        fetch = partial(_fetch_keys, outbound, Reach.PUBLIC if reply.public else claim.agent.reach)
        trusted = outbound.settings.trusted_key_origin
        signature, problems = await verify_signature(
            reply.body, card_url=card_url, trusted_origins=trusted, fetch=fetch
        )
        verdict = replace(verdict, signature=signature, problems=problems)
    return verdict, card.interfaces


def _without_fetched_card(claim: Claim, miss: Miss) -> tuple[Verdict, tuple[Endpoint, ...]]:
    """Fall back on the card that was sent with the registration, or on the last good one."""
    last, sent = claim.agent.verdict, claim.agent.sent_card_digest
    if sent and (last.card_url is None or miss.kind in ("guarded", "elsewhere", "neighbour", "missing")):
        return Verdict(card_digest=sent), claim.sent_interfaces
    if last.card_url is None:
        return last, ()
    return replace(last, problems=_signature_problems(last) + miss.problems), claim.interfaces


def _with_no_card(miss: Miss, last: Verdict) -> Verdict:
    reason = next(problem.message for problem in miss.problems if problem.severity == "error")
    may_pass = last.card_digest or miss.kind in ("unreachable", "failing")
    return Verdict("down" if may_pass else "invalid", reason, last.card_digest, problems=miss.problems)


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


def _plan(agent: AgentRecord, verdict: Verdict, interfaces: tuple[Endpoint, ...]) -> Plan:
    return Plan(
        interfaces,
        served_from=replace(agent, verdict=verdict).served_from,
        pin_origin=agent.pin_origin,
        reach=Reach.PUBLIC if verdict.card_is_public and not agent.pin_origin else agent.reach,
        mode=agent.probe,
        relied_on=frozenset(it.binding for it in (agent.verdict.endpoints or interfaces)),
        second_try=agent.verdict.outcome != "down",
    )
