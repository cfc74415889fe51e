"""Credentials for agents. Each goes only to the origin or the owner that it was given for."""

import re
from collections.abc import Mapping

import httpx

from registry.client.location import parse_url
from registry.protocol.errors import ConfigurationError

Credential = str | Mapping[str, str]  # a bearer token, or headers
Origin = tuple[bool, str, int]  # TLS, host, port

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Credentials:
    def __init__(self, given: Mapping[str, Credential]) -> None:
        self._headers: dict[Origin | str, dict[str, str]] = {}
        for key, credential in given.items():
            self._headers[_recipient(key)] = _to_headers(key, credential)

    def headers_for(self, url: str, owner: str) -> dict[str, str]:
        if not self._headers:
            return {}
        return dict(self._headers.get(origin_of(url)) or self._headers.get(owner) or {})


def origin_of(url: str) -> Origin:
    parsed = httpx.URL(url)
    tls = parsed.scheme in ("https", "grpcs")
    return tls, parsed.host, parsed.port or (443 if tls else 80)


def _to_headers(key: str, credential: Credential) -> dict[str, str]:
    """Checked here, because httpx would quote a bad value in its error, and the agent would take the blame."""
    if isinstance(credential, str) and credential.strip():
        credential = {"Authorization": f"Bearer {credential.strip()}"}
    # As from a variable that is not set.
    if not (credential and isinstance(credential, Mapping) and all(isinstance(it, str) for it in credential.values())):
        raise ConfigurationError(f"The credential for {key!r} is empty or no text. Give a token or a dict of headers.")
    headers = {name: value.strip() for name, value in credential.items()}
    if not all(_HEADER_NAME.fullmatch(name) and it.isascii() and it.isprintable() for name, it in headers.items()):
        raise ConfigurationError(f"The credential for {key!r} has a character that no header can carry.")
    return headers


def _recipient(key: str) -> Origin | str:
    if key.startswith("owner:"):
        return key.removeprefix("owner:")
    url = parse_url(key)
    # With a path, the credential would reach that agent's neighbours too, which its giver cannot have meant.
    if not (url.scheme and url.host and url.raw_path == b"/"):
        raise ConfigurationError(
            f"A credential cannot be given for {key!r}. "
            "Name an origin with no path, as in 'https://agents.example', or an owner, as in 'owner:payments'."
        )
    return origin_of(key)
