"""Which addresses the crawler may reach. Pure."""

import socket
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Literal

Address = IPv4Address | IPv6Address
AddressKind = Literal["public", "private", "loopback", "link-local or metadata", "wildcard", "reserved"]


class Reach(IntEnum):
    """Which addresses a request may go to. Each level includes the ones before it."""

    PUBLIC = 0  # only public ones, because a public address named the target
    ALLOWED = 1  # also the ranges of --allow-network
    LOOPBACK = 2  # also loopback, because an admin registered the target
    OPERATOR = 3  # also every private range, because a setting names the target

    @classmethod
    def of_registration(cls, *, by_admin: bool) -> "Reach":
        return cls.LOOPBACK if by_admin else cls.ALLOWED


# The first match decides. `ipaddress.is_global` would let multicast, NAT64 and 6to4 through.
_SPECIAL: dict[AddressKind, str] = {
    "link-local or metadata": (
        "169.254.0.0/16 fe80::/10 100.100.100.200/32 168.63.129.16/32 192.0.0.192/32 fd00:ec2::/32 fd20:ce::254/128"
    ),
    "loopback": "127.0.0.0/8 ::1/128",
    "wildcard": "0.0.0.0/8 ::/128",
    "reserved": "224.0.0.0/4 255.255.255.255/32 192.88.99.0/24 ff00::/8 ::/96 64:ff9b:1::/48 2001::/23",
    "private": (
        "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 198.18.0.0/15 240.0.0.0/4 192.0.0.0/24 192.0.2.0/24 "
        "198.51.100.0/24 203.0.113.0/24 fc00::/7 fec0::/10 2001:db8::/32 3fff::/20"
    ),
    "public": "0.0.0.0/0 2000::/3",
}
_RANGES = [(ip_network(cidr), kind) for kind, cidrs in _SPECIAL.items() for cidr in cidrs.split()]
_NAT64 = ip_network("64:ff9b::/96")


class AddressPolicy:
    def __init__(self, allow: Iterable[str] = (), deny: Iterable[str] = ()) -> None:
        self._allow = [ip_network(cidr, strict=False) for cidr in allow]
        self._deny = [ip_network(cidr, strict=False) for cidr in deny]

    def kind(self, address: Address) -> AddressKind:
        return _kind(address)

    def refusal(self, address: Address, reach: Reach) -> str | None:
        """Return why the address may not be reached, worded to follow "is", or None if it may be."""
        kind = self.kind(address)
        forms = (address, _embedded(address) or address)
        if any(form in network for network in self._deny for form in forms):
            return "in a range that the registry's --deny-network forbids"
        if kind == "public":
            return None
        if kind == "wildcard":
            return "a wildcard address, which names no machine. Use an address at which others can reach the agent"
        if kind not in ("private", "loopback"):
            return f"a {kind} address, which the registry never reaches"
        if reach == Reach.PUBLIC:
            return f"a {kind} address, and a public address may lead only to public ones"
        if reach == Reach.OPERATOR or (kind == "loopback" and reach == Reach.LOOPBACK):
            return None
        if any(form in network for network in self._allow for form in forms):
            return None
        its_range = "127.0.0.0/8" if kind == "loopback" and forms[1].version == 4 else "and its range"
        return f"a {kind} address. To reach it, start the registry with --allow-network {its_range}"


@lru_cache(maxsize=4096)
def literal_address(host: str) -> Address | None:
    """Return the IP address that a host spells out, also as `0x7f.1` or `2130706433`, or None for a name."""
    try:
        return ip_address(host.partition("%")[0] if ":" in host else socket.inet_aton(host.removesuffix(".")))
    except (OSError, ValueError):
        return None


@lru_cache(maxsize=4096)
def _kind(address: Address) -> AddressKind:
    if isinstance(address, IPv6Address) and (embedded := _embedded(address)):
        kind = _kind(embedded)
        # A NAT64 translator or 6to4 relay would deliver to its own private network, not ours.
        return kind if address.ipv4_mapped or kind not in ("private", "loopback") else "reserved"
    return next((kind for network, kind in _RANGES if address in network), "reserved")


def _embedded(address: Address) -> IPv4Address | None:
    if isinstance(address, IPv4Address):
        return None
    return IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
