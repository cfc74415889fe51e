"""Opens a channel to a replica on behalf of a calling owner, with the caller's identity and any credentials."""

from collections.abc import Mapping, Sequence
from functools import partial

from yarl import URL

from registry.calling.channel import Channel
from registry.calling.limits import HeldBytes
from registry.calling.route import Route, Router
from registry.credentials.channels import authorize
from registry.credentials.credential import OpenCredential
from registry.credentials.errors import CredentialError
from registry.credentials.vault import NOT_STORED, Vault
from registry.directory.directory import Directory
from registry.directory.held_addresses import HeldAddresses
from registry.domain.credentials import credential_id
from registry.domain.records import AgentRecord, Clock, CredentialRecord
from registry.domain.redaction import Redactor
from registry.domain.security_schemes import Place, place_for
from registry.operations.gateway.ids import IdTranslator
from registry.operations.gateway.keys import GatewayKeys
from registry.operations.gateway.request import AGENT_AUTHORIZATION
from registry.outbound.client import OutboundClient
from registry.protocol.schemas import Match


class Channels:
    def __init__(
        self,
        outbound: OutboundClient,
        directory: Directory,
        keys: GatewayKeys,
        held_addresses: HeldAddresses,
        vault: Vault,
        clock: Clock,
    ) -> None:
        self.keys, self.outbound, self._directory, self._held_addresses = keys, outbound, directory, held_addresses
        self._vault, self._clock, self._credentials = vault, clock, directory.records(CredentialRecord)

    def to(
        self,
        match: Match,
        ids: IdTranslator,
        headers: Mapping[str, str],
        held: HeldBytes | None = None,
        extensions: Sequence[str] = (),
    ) -> Channel:
        """Open a channel to a replica that is in the directory. This does not check that the caller may call it."""
        entry = self._directory.entries[match.agent_id]
        agent, headers = entry.record, {**headers, **self.keys.caller_headers(ids.owner, match)}
        callers_own = headers.pop(AGENT_AUTHORIZATION, "")
        if agent.context_header:
            headers[agent.context_header] = ids.conversation_id
        channel = self.outbound.channel(match.endpoint, agent.endpoint_reach, held, headers, extensions)
        channel.router = self._held_addresses.guard(agent, channel.router)
        if callers_own and entry.card:
            place = place_for(callers_own, entry.card, match.skill.id)
            channel.router = partial(_route_with, channel.router, place, callers_own)
        if agent.credential:
            authorize(channel, partial(self._stored_credential, agent), self._clock)
        return channel

    async def _stored_credential(self, agent: AgentRecord) -> OpenCredential:
        if not (record := self._credentials.get(credential_id(agent.owner, agent.credential))):
            raise CredentialError(NOT_STORED)
        return await self._vault.open(record)


async def _route_with(router: Router, place: Place, credential: str, url: URL) -> Route:
    route = (await router(url))._replace(redact=Redactor([credential]).redact)
    if place.location == "query":
        return route._replace(query={place.name: credential})
    is_cookie = place.location == "cookie"
    return route._replace(headers={"cookie": f"{place.name}={credential}"} if is_cookie else {place.name: credential})
