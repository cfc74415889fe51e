"""Credentials for agents. Each goes only to the origin or the owner that it was given for."""

from collections.abc import Mapping

import httpx

from registry.errors import ConfigurationError

Credential = str | Mapping[str, str]  # a bearer token, or headers
Origin = tuple[bool, str, int]  # TLS, host, port


class Credentials:
    def __init__(self, given: Mapping[str, Credential]) -> None:
        self._headers: dict[Origin | str, dict[str, str]] = {}
        for key, credential in given.items():
            if not credential:  # as from a variable that is not set
                raise ConfigurationError(f"The credential for {key!r} is empty. Give a token or a dict of headers.")
            headers = {"Authorization": f"Bearer {credential.strip()}"} if isinstance(credential, str) else credential
            if not all(text.isascii() and text.isprintable() for pair in headers.items() for text in pair):
                raise ConfigurationError(f"The credential for {key!r} has a character that no header can carry.")
            self._headers[_recipient(key)] = dict(headers)

    def headers_for(self, url: str, owner: str) -> dict[str, str]:
        if not self._headers:
            return {}
        return dict(self._headers.get(origin_of(url)) or self._headers.get(owner) or {})


def origin_of(url: str) -> Origin:
    parsed = httpx.URL(url)
    tls = parsed.scheme in ("https", "grpcs")
    return tls, parsed.host, parsed.port or (443 if tls else 80)


def _recipient(key: str) -> Origin | str:
    if key.startswith("owner:"):
        return key.removeprefix("owner:")
    try:
        url = httpx.URL(key)
    except httpx.InvalidURL:
        url = httpx.URL()
    # With a path, the credential would reach that agent's neighbours too, which its giver cannot have meant.
    if not (url.scheme and url.host and url.raw_path == b"/"):
        raise ConfigurationError(
            f"A credential cannot be given for {key!r}. "
            "Name an origin with no path, as in 'https://agents.example', or an owner, as in 'owner:payments'."
        )
    return origin_of(key)
