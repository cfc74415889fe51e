"""Stops a message from reaching another owner's agent when a host name is pointed there after its check."""

from yarl import URL

from registry.calling.route import OutboundError, Route, Router
from registry.domain.address_policy import AddressPolicy, literal_address
from registry.domain.holding import holder_of, spelled
from registry.domain.records import AgentRecord
from registry.store.database import Database, DatabaseUnavailable
from registry.store.holds import is_held_by_another

_NOT_ITS_OWN = "was not contacted: its name now leads to an address that it has not been checked at"


class HeldAddresses:
    def __init__(self, database: Database, policy: AddressPolicy) -> None:
        self._database, self._policy = database, policy

    def guard(self, agent: AgentRecord, router: Router) -> Router:
        """Wrap a channel's router.

        The wrapper queries the database only if a name has none of its checked addresses.
        """
        if not (holding := agent.holding):
            return router

        async def guarded(url: URL) -> Route:
            route = await router(url)
            if not route.addresses or route.addresses == (url.raw_host,):
                return route
            sites = {address: self._private_site(address, url) for address in route.addresses}
            addresses = [address for address, site in sites.items() if site is None or site in holding.sites]
            addresses = addresses or [address for address, site in sites.items() if await self._is_free(agent, site)]
            if not addresses:
                raise OutboundError("refused", _NOT_ITS_OWN)
            return route._replace(addresses=tuple(addresses))

        return guarded

    def _private_site(self, text: str, url: URL) -> str | None:
        address = literal_address(text)
        return f"{spelled(address)}:{url.port or 443}" if address and self._policy.kind(address) != "public" else None

    async def _is_free(self, agent: AgentRecord, site: str | None) -> bool:
        try:
            return not await is_held_by_another(self._database, site or "", holder_of(agent))
        except DatabaseUnavailable:
            return False
