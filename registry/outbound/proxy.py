"""Decides which requests go through the outbound proxy, and which names only the proxy resolves."""

from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network, ip_network

from yarl import URL

from registry.domain.address_policy import literal_address
from registry.settings import Settings


class ProxyRules:
    def __init__(self, settings: Settings) -> None:
        self._proxy = settings.outbound_proxy
        sites = (URL(f"//{text}") for text in settings.proxy_resolves)
        self._resolved = {(_normalised(site.raw_host or ""), site.explicit_port) for site in sites}
        self._networks: list[IPv4Network | IPv6Network] = []
        self._domains: list[str] = []
        for text in settings.no_proxy:
            try:
                self._networks.append(ip_network(text, strict=False))
            except ValueError:
                self._domains.append("." + _normalised(URL(f"//{text.lstrip('*.')}").raw_host or ""))

    def resolves(self, host: str, port: int | None) -> bool:
        """Return whether --proxy-resolves lists the host and port.

        The address policy never sees that host's addresses.
        """
        return bool(self._resolved) and (_normalised(host), port or 443) in self._resolved

    def proxy_for(self, host: str, addresses: Sequence[str]) -> str | None:
        if not self._proxy or f".{_normalised(host)}".endswith(tuple(self._domains)):
            return None
        parsed = [address for address in map(literal_address, addresses) if address]
        is_exempt = all(any(address in network for network in self._networks) for address in parsed)
        return None if is_exempt else self._proxy


def _normalised(host: str) -> str:
    return host.lower().removesuffix(".")
