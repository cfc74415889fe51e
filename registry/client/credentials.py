"""Credentials for agents. Each goes only to the origin or the owner that it was given for."""

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable, Mapping

import httpx

from registry.calling.a2a.errors import A2aError
from registry.client.location import parse_url
from registry.protocol.errors import ConfigurationError
from registry.protocol.failover import Outcome

Secret = str | Mapping[str, str]  # a bearer token, or headers
Credential = Secret | Callable[[], Secret | Awaitable[Secret]]
Origin = tuple[bool, str, int]  # TLS, host, port

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Credentials:
    """A set of credentials. With `base`, they add to that set, and override any header that both have."""

    def __init__(self, given: Mapping[str, Credential], base: "Credentials | None" = None) -> None:
        if not (isinstance(given, Mapping) and all(isinstance(key, str) for key in given)):
            raise ConfigurationError("Say whom each credential is for, as in credentials={'owner:payments': token}.")
        self._base = base
        self._given: dict[Origin | str, tuple[str, Credential]] = {
            _recipient(key): (key, secret if callable(secret) else _to_headers(key, secret))
            for key, secret in given.items()
        }

    def covers(self, url: str, owner: str) -> bool:
        """Return whether there is a credential for an endpoint. A gRPC endpoint may be a bare host and port."""
        urls = [url] if "://" in url else [f"grpc://{url}", f"grpcs://{url}"]
        is_given = self._given and (owner in self._given or any(origin_of(text) in self._given for text in urls))
        return bool(is_given or (self._base and self._base.covers(url, owner)))

    async def headers_for(self, url: str, owner: str) -> dict[str, str]:
        """Return the headers for an endpoint, with lower-case names. A credential function is called every time."""
        headers = await self._base.headers_for(url, owner) if self._base else {}
        if not (found := self._given and (self._given.get(origin_of(url)) or self._given.get(owner))):
            return headers
        key, credential = found
        try:
            # Use a thread, so that fetching a token does not block other calls or heartbeats.
            secret = await asyncio.to_thread(credential) if callable(credential) else credential
            return headers | _to_headers(key, await secret if inspect.isawaitable(secret) else secret)
        except Exception as error:
            cause = f"the credential function for {key!r} failed with {type(error).__name__}: {error}"
            raise A2aError(cause, outcome=Outcome.DECLINED) from error


def origin_of(url: str) -> Origin:
    parsed = httpx.URL(url)
    tls = parsed.scheme in ("https", "grpcs")
    return tls, parsed.host, parsed.port or (443 if tls else 80)


def _to_headers(key: str, credential: Secret) -> dict[str, str]:
    """Convert a credential to headers, and validate them.

    The HTTP library would quote a bad value in its error, which would leak it, and the agent would be blamed.
    """
    if isinstance(credential, str) and credential.strip():
        credential = {"Authorization": f"Bearer {credential.strip()}"}
    # An environment variable that is not set gives None or an empty string.
    given = dict(credential) if isinstance(credential, Mapping) else {}
    if not (given and all(isinstance(it, str) for it in (*given, *given.values()))):
        raise ConfigurationError(f"The credential for {key!r} is empty or no text. Give a token or a dict of headers.")
    headers = {name.lower(): value.strip() for name, value in given.items()}
    if not all(
        _HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable() for name, value in headers.items()
    ):
        raise ConfigurationError(f"The credential for {key!r} has a character that no header can carry.")
    return headers


def _recipient(key: str) -> Origin | str:
    if key.startswith("owner:"):
        return key.removeprefix("owner:")
    url = parse_url(key)
    # Credentials are matched by origin. One given with a path would also go to other agents there, so refuse it.
    if not (url.scheme and url.host and url.raw_path == b"/"):
        raise ConfigurationError(
            f"A credential cannot be given for {key!r}. "
            "Name an origin with no path, as in 'https://agents.example', or an owner, as in 'owner:payments'."
        )
    return origin_of(key)
