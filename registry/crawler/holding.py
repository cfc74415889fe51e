"""After a check, takes the holds on an agent's private endpoints, or finds that another owner came first.

Comparing URLs is not enough. Two host names at one address may be two agents behind an ingress, or two names of one
agent. So the crawler asks that address for its card under each name, and compares the answers.
"""

import asyncio
import copy
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace
from yarl import URL

from registry.crawler.discovery import read_card
from registry.crawler.inspection import Findings
from registry.crawler.probes import probe
from registry.domain.address_policy import Address, Reach, literal_address
from registry.domain.holding import EndpointHold, Route, holder_of, route_of, spelled
from registry.domain.records import AgentRecord, Clock, Holding, digest
from registry.domain.urls import CARD_PATHS
from registry.outbound.client import OutboundClient, OutboundError
from registry.protocol.contests import Rival
from registry.protocol.schemas import Endpoint
from registry.store import holds
from registry.store.batcher import Batcher
from registry.store.cards import load_cards
from registry.store.database import Database
from registry.store.schedule import Claim

_MOST_ASKED = 16  # the other holders at one site whose cards are fetched. For the rest, the stored name is used
_MOST_FETCHES = 4 * _MOST_ASKED
_MOST_RIVALS = 8
_NO_CARD = ""  # stands in for a card's name when the server answers but has no card there


class HoldChecker:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock = database, clock
        self._takings = Batcher(partial(holds.take_holds, database))

    async def close(self) -> None:
        await self._takings.close()

    async def check(self, outbound: OutboundClient, claim: Claim, findings: Findings) -> Holding | None:
        """Return the agent's next `holding`. That needs the database only if something has changed."""
        last, agent = claim.agent.holding, replace(claim.agent, verdict=findings.verdict)
        is_from_before = _is_from_before_holds(claim.agent, agent)
        if agent.verdict.outcome != "live":
            return last or (None if is_from_before else Holding())
        addresses = {
            endpoint: await _private_addresses(outbound, route_of(endpoint), agent.endpoint_reach)
            for endpoint in agent.verdict.endpoints
        }
        endpoints_digest = digest(repr((holder_of(agent), addresses)).encode())[:16]
        judged = endpoints_digest, (agent.card_digest or "")[:8]
        url_address = await _url_address(outbound, agent)
        if last and (last.endpoints_digest, last.card_digest) == judged and claim.was_live and not last.contested:
            return replace(last, url_address=url_address)

        private = {endpoint: found for endpoint, found in addresses.items() if found != []}
        is_allowed = is_from_before or agent.allowed_endpoints == endpoints_digest
        if not is_allowed and any(route_of(endpoint).climbs for endpoint in private):
            return Holding(*judged, url_address=url_address, contested=True)
        card_name = await self._card_name(agent, findings) if private else ""
        cards = _ServedCards(outbound, agent.endpoint_reach)
        sites: set[str] = set()
        rivals: list[Rival] = []
        for endpoint, found in private.items():
            route, answering = route_of(endpoint), await _answering(outbound, agent, endpoint, found or [])
            at = {route.site(): None} | {route.site(address): address for address in answering}
            wanted = [EndpointHold.of(agent, endpoint, site, card_name, self._clock()) for site in at]
            rivals += (obstacles := await self._take(wanted, at, cards, is_allowed=is_allowed))
            if is_allowed or not obstacles:
                sites |= at.keys()
            if found and not answering:
                judged = endpoints_digest, ""  # so that the next check tries again
        is_contested = bool(rivals) and not is_allowed
        if last and not last.contested and sites.intersection(last.sites):
            rivals += last.rivals  # those with whom it may share
        distinct = tuple(dict.fromkeys(rivals))[:_MOST_RIVALS]
        return Holding(*judged, tuple(sorted(sites)), url_address, distinct, is_contested)

    async def _take(
        self, wanted: list[EndpointHold], at: dict[str, Address | None], cards: "_ServedCards", *, is_allowed: bool
    ) -> list[Rival]:
        """Take an endpoint unless others hold it, and return those others. With `is_allowed`, take it even so."""
        cleared: set[tuple[str, str]] = set()
        vacated: set[str] = set()
        rivals: list[Rival] = []
        taking = holds.Taking(wanted, cleared, vacated, names_all_overlaps=is_allowed)
        while overlaps := await self._takings.submit(taking, owner=wanted[0].owner):
            same = [
                (ours, theirs)
                for number, (ours, theirs) in enumerate(overlaps)
                if await cards.may_be_same_agent(ours, theirs, at[ours.site], asks_holder=number < _MOST_ASKED)
            ]
            agents = await holds.read_agents(self._database, {theirs.agent_id for _, theirs in same}) if same else {}
            for ours, theirs in same:
                if _has_left(agents.get(theirs.agent_id), theirs) and await cards.is_new(ours, theirs, at[ours.site]):
                    vacated.add(theirs.id)
                else:
                    rivals.append(Rival(theirs.agent_id, theirs.owner))
            if rivals and not is_allowed:
                break
            cleared |= {(ours.id, theirs.id) for ours, theirs in overlaps}
        return rivals

    async def _card_name(self, agent: AgentRecord, findings: Findings) -> str:
        if findings.card:
            return findings.card.record.card.name
        async with self._database.read() as connection:
            stored = await load_cards(self._database, connection, [agent.card_digest or ""])
        return next((record.card.name for record in stored.values()), "")


class _ServedCards:
    """Fetches the names of the cards that addresses serve. A name of None means no answer, which proves nothing."""

    def __init__(self, outbound: OutboundClient, reach: Reach) -> None:
        self._outbound, self._reach = outbound, reach
        self._names: dict[tuple[URL, Address | None], str | None] = {}

    async def may_be_same_agent(
        self, ours: EndpointHold, theirs: EndpointHold, address: Address | None, *, asks_holder: bool
    ) -> bool:
        """Whether a hold that covers ours may lead to the same agent. It may, unless the server shows otherwise."""
        has_same_host = ours.route.host == theirs.route.host
        if has_same_host and not theirs.is_beside(ours):
            return True
        their_name = await self._name_at(_card_url(theirs), address) if asks_holder else None
        if their_name is None:
            their_name = theirs.card_name if theirs.card_url else _NO_CARD
        if theirs.is_beside(ours) and await self._own_name(ours, address) not in (None, their_name, theirs.card_name):
            return False
        if has_same_host:
            return True
        under_our_host = await self._name_at(_card_url(theirs).with_host(ours.route.host.strip("[]")), address)
        return under_our_host in (None, their_name, theirs.card_name)

    async def is_new(self, ours: EndpointHold, theirs: EndpointHold, address: Address | None) -> bool:
        """Whether the endpoint now serves a card whose name differs from its holder's."""
        name = theirs.card_url and await self._name_at(_card_url(theirs), address)
        name = name or await self._own_name(ours, address)
        return name not in (None, theirs.card_name)

    async def _own_name(self, hold: EndpointHold, address: Address | None) -> str | None:
        url = hold.vouching_card_url
        return (await self._name_at(URL(url, encoded=True), address) or None) if url else None

    async def _name_at(self, url: URL, address: Address | None) -> str | None:
        if (url, address) not in self._names and len(self._names) < _MOST_FETCHES:
            self._names[url, address] = await self._fetch_name(url, address)
        return self._names.get((url, address))

    async def _fetch_name(self, url: URL, address: Address | None) -> str | None:
        outbound = _pinned(self._outbound, address) if address else self._outbound
        deadline = asyncio.get_running_loop().time() + outbound.settings.fetch_timeout
        try:
            reply = await outbound.request(url, self._reach, deadline=deadline)  # a redirect would prove nothing
        except OutboundError:
            return None
        if reply.status == 200:
            card = (await read_card(reply.body, outbound.settings)).card
            return card.name if card else _NO_CARD
        return _NO_CARD if reply.status == 404 else None


def _card_url(hold: EndpointHold) -> URL:
    """Return the URL where the holder's card is served, or would be."""
    if hold.card_url:
        return URL(hold.card_url, encoded=True)
    scheme = "https" if hold.url.startswith(("https:", "grpcs:")) or hold.route.port == 443 else "http"
    return URL(f"{scheme}://{hold.route.site()}{CARD_PATHS[0]}")


def _has_left(agent: AgentRecord | None, hold: EndpointHold) -> bool:
    if not agent or agent.lease_end or agent.verdict.outcome in ("down", "invalid"):
        return True
    return agent.holding is not None and bool(agent.holding.sites) and hold.site not in agent.holding.sites


def _is_from_before_holds(before: AgentRecord, after: AgentRecord) -> bool:
    """Whether a release from before holds had already checked the agent at these endpoints."""
    if before.holding or not before.card_digest:
        return False
    is_at_same_endpoints = bool(before.verdict.endpoints) and before.verdict.endpoints == after.verdict.endpoints
    return is_at_same_endpoints or before.card_digest == after.card_digest


async def _private_addresses(outbound: OutboundClient, route: Route, reach: Reach) -> list[Address] | None:
    """Return the host's private addresses, or None if it cannot be resolved here.

    Such a host counts as private, and is held by its name alone.
    """
    if outbound.proxy.resolves(route.host, route.port):
        return None
    try:
        addresses = await outbound.addresses(route.host.strip("[]"), reach) if reach > Reach.PUBLIC else []
    except OutboundError:
        return None
    return sorted((address for address in addresses if outbound.policy.kind(address) != "public"), key=_order)


async def _url_address(outbound: OutboundClient, agent: AgentRecord) -> str:
    host = URL(agent.url, encoded=True).host_subcomponent or ""
    addresses = await _private_addresses(outbound, Route.of(agent.url), agent.reach)
    return spelled(addresses[0]) if addresses and spelled(addresses[0]) != host else ""


async def _answering(
    outbound: OutboundClient, agent: AgentRecord, endpoint: Endpoint, addresses: Sequence[Address]
) -> list[Address]:
    """Return the addresses at which the endpoint has answered a probe.

    DNS alone proves nothing, since a name's owner can point it anywhere.
    """
    route, held = route_of(endpoint), agent.holding.sites if agent.holding else ()

    async def answers(address: Address) -> bool:
        if literal_address(route.host.strip("[]")) or route.site(address) in held:
            return True
        answer, _ = await probe(_pinned(outbound, address), endpoint, agent.endpoint_reach)
        return answer.passes(agent.probe)

    return [address for address in addresses if await answers(address)]


def _pinned(outbound: OutboundClient, address: Address) -> OutboundClient:
    """Return a copy of the client that resolves every name to this address."""

    async def resolve(host: str) -> list[str]:
        return [str(address)]

    pinned = copy.copy(outbound)
    pinned._resolver = resolve
    return pinned


def _order(address: Address) -> tuple[int, int]:
    return address.version, int(address)
