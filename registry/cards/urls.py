"""URLs as authors write them, which `urllib` would refuse or misread: `localhost:8000`, `http://{host}/a2a`."""

import re
import socket
import unicodedata
from functools import lru_cache
from typing import NamedTuple

_DEFAULT_PORTS = {"http": 80, "https": 443}
_GRPC_SCHEMES = ("grpc", "grpcs")
_URL = re.compile(r"(?:dns:///|([a-z][a-z0-9+.-]*)://|(//))?([^/?#]*)(.*)", re.IGNORECASE | re.ASCII | re.DOTALL)
_OPAQUE = re.compile(r"(?!localhost:)[a-z][a-z0-9+-]*:(?![\d{$<])", re.IGNORECASE | re.ASCII)  # mailto:, did:
_HOST_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)*")
_IPV6_LOOPBACK = bytes(15) + b"\x01"
_IPV4_MAPPED = bytes(10) + b"\xff\xff"
_LOCAL_NAMES = ("localhost", "localhost.localdomain", "localhost4", "localhost6", "ip6-localhost", "ip6-loopback")


class Url(NamedTuple):
    scheme: str  # in lower case, or ""
    host: str  # in lower case; "" if there is none, or only a template
    port: int | None
    rest: str  # the path and query, as written

    def __str__(self) -> str:
        scheme = f"{self.scheme}://" if self.scheme else ""
        return f"{scheme}{self.host}{'' if self.port is None else f':{self.port}'}{self.rest}"

    @property
    def effective_port(self) -> int | None:
        return self.port or _DEFAULT_PORTS.get(self.scheme)

    @property
    def origin(self) -> tuple[str, str, int | None]:
        return self.scheme, self.host, self.effective_port

    @property
    def is_wildcard(self) -> bool:
        address = _ip_address(self.host)
        return bool(address) and not any(address)

    @property
    def is_local(self) -> bool:
        """Whether the host means "this machine", and so nothing to anyone else."""
        if address := _ip_address(self.host):
            return not any(address) or address == _IPV6_LOOPBACK or (len(address) == 4 and address[0] == 127)
        name = self.host.removesuffix(".")
        return name in _LOCAL_NAMES or name.endswith(".localhost")


def has_credentials(text: str) -> bool:
    return "@" in text and (parts := _URL.fullmatch(text)) is not None and "@" in parts[3]


@lru_cache(maxsize=16)  # a card names one URL several times
def split_url(text: str, *, grpc: bool = False) -> Url | None:
    """Split a URL, or return None if it must not be called: it has credentials, controls or an unknown scheme."""
    parts = _URL.fullmatch(text)
    if not parts or not text.isprintable() or has_credentials(text):
        return None
    scheme, authority, rest = (parts[1] or "").lower(), parts[3], parts[4]
    if scheme and scheme not in _DEFAULT_PORTS and not (grpc and scheme in _GRPC_SCHEMES):
        return None
    if parts.start(3) == 0:
        if _OPAQUE.match(authority):
            return None
        if authority.isupper() and "." not in authority and ":" not in authority:
            return Url("", "", None, rest.lstrip("/"))  # AGENT_URL/a2a, a variable that was never filled in
        if authority in ("", ".", "..") or (authority != "localhost" and re.fullmatch(r"[\w-]+", authority)):
            return Url("", "", None, text.removeprefix("./"))
    host, port = _host_and_port(authority)
    if port is not None and not 0 < port < 65_536:
        host, port = "", None
    return Url(scheme, host, port, rest)


def _host_and_port(authority: str) -> tuple[str, int | None]:
    host, colon, port = authority.rpartition(":")
    if not colon or authority.endswith("]"):
        host, port = authority, ""
    number = int(port) if port.isascii() and port.isdigit() and len(port) <= 5 else None
    if (port and number is None) or len(host) > 255:
        return "", number
    # As a resolver would read it: ｌｏｃａｌｈｏｓｔ。 is localhost.
    host = unicodedata.normalize("NFKC", host).replace("。", ".").lower()
    return (host if _HOST_NAME.fullmatch(host.removesuffix(".")) or _ip_address(host) else ""), number


def _ip_address(host: str) -> bytes:
    """Return the 4 or 16 bytes of an IP address, or no bytes for a name."""
    try:
        if host.startswith("[") and host.endswith("]"):
            packed = socket.inet_pton(socket.AF_INET6, host[1:-1])
            return packed.removeprefix(_IPV4_MAPPED)
        # inet_aton reads the short, octal and hexadecimal forms that resolvers accept, such as 127.1.
        return socket.inet_aton(host.removesuffix(".")) if host[:1].isdigit() and " " not in host else b""
    except (OSError, ValueError):
        return b""
