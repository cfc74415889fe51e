"""Opens a channel to a replica on behalf of a calling owner."""

from collections.abc import Mapping, Sequence

from registry.calling.channel import Channel
from registry.calling.limits import HeldBytes
from registry.directory.directory import Directory
from registry.directory.held_addresses import HeldAddresses
from registry.operations.gateway.keys import GatewayKeys
from registry.outbound.client import OutboundClient
from registry.protocol.schemas import Match


class Channels:
    def __init__(
        self, outbound: OutboundClient, directory: Directory, keys: GatewayKeys, held_addresses: HeldAddresses
    ) -> None:
        self.keys, self._outbound, self._directory, self._held_addresses = keys, outbound, directory, held_addresses

    def to(
        self,
        match: Match,
        owner: str,
        headers: Mapping[str, str],
        held: HeldBytes | None = None,
        extensions: Sequence[str] = (),
    ) -> Channel:
        """The replica must be in the directory. This does not check that the owner may call it."""
        agent = self._directory.entries[match.agent_id].record
        headers = {**headers, **self.keys.caller_headers(owner, match)}
        channel = self._outbound.channel(match.endpoint, agent.endpoint_reach, held, headers, extensions)
        channel.router = self._held_addresses.guard(agent, channel.router)
        return channel
