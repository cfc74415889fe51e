"""Which registries to ask, and with which token."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import httpx

from registry.client.token_function import Token, TokenFunction, checked_token
from registry.local import DEFAULT_URL, find_local, local_token_for
from registry.protocol.errors import ConfigurationError


class RegistryNode(NamedTuple):
    url: str
    token: str | None


class Location:
    """The nodes of one registry: from the arguments, else the environment, else the data folder on this machine."""

    def __init__(self, url: str | Sequence[str] | None = None, token: Token | None = None) -> None:
        url = url or os.environ.get("AGENT_REGISTRY_URL", "")
        urls = url.split(",") if isinstance(url, str) else url
        self._given = [_parse(text.strip()) for text in urls if text.strip()]
        self._function = TokenFunction(token) if callable(token) else None
        self._token = "" if callable(token) else checked_token(token or os.environ.get("AGENT_REGISTRY_TOKEN", ""))
        self._nodes: list[RegistryNode] = []

    @property
    def uses_tls(self) -> bool:
        return any(node.url.startswith("https:") for node in self._given)

    def nodes(self) -> list[RegistryNode]:
        """Return every node, in the order in which to try them."""
        nodes = self._nodes
        if not nodes:
            known = self._given or [RegistryNode(local.url if (local := find_local()) else DEFAULT_URL, None)]
            nodes = self._nodes = [
                RegistryNode(url, self._token or token or local_token_for(url)) for url, token in known
            ]
        return nodes

    def renew_token(self) -> None:
        """Call the token function, if there is one. Do this before each request, so that `nodes` has a fresh token."""
        if self._function:
            self._use_token(self._function.get())

    async def renew_token_async(self) -> None:
        if self._function:
            self._use_token(await self._function.get_async())

    def demote(self, failed: httpx.URL | str) -> None:
        """Move the node that failed a request to the end of the order."""
        self._nodes = sorted(self._nodes, key=lambda node: str(failed).startswith(node.url + "/"))

    def forget(self) -> None:
        """Look the nodes up again next time, since a local registry may have started, moved or made a new token."""
        self._nodes = []

    def _use_token(self, token: str) -> None:
        self._token, self._nodes = token, [node._replace(token=token) for node in self._nodes]


def parse_url(text: str) -> httpx.URL:
    """Parse a URL, or return an empty one if it is malformed."""
    try:
        url = httpx.URL(text)
        # Force the errors of a bad host now. httpx raises only when the host is read, and `socket` only on lookup.
        _ = url.host, url.raw_host.decode().encode("idna")
    except (httpx.InvalidURL, UnicodeError):
        return httpx.URL()
    return url


def _parse(text: str) -> RegistryNode:
    url = parse_url(text)
    if url.scheme not in ("http", "https") or not url.host or "%" in url.host or url.query or (url.port or 0) > 65_535:
        shown = text.rpartition("@")[2]  # hide any password
        raise ConfigurationError(f"{shown!r} is not a registry's URL. Give one such as {DEFAULT_URL}.")
    return RegistryNode(str(url.copy_with(userinfo=b"", fragment=None)).rstrip("/"), url.password or None)
