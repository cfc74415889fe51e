"""Credentials for agents. Each goes only to the origin or the owner that it was given for."""

from collections.abc import Generator, Mapping

import httpx

from registry.errors import ConfigurationError
from registry.schemas import Match

Credential = str | Mapping[str, str]  # a bearer token, or headers
Origin = tuple[bool, str, int]  # TLS, host, port


class Credentials:
    def __init__(self, given: Mapping[str, Credential]) -> None:
        self._headers: dict[Origin | str, dict[str, str]] = {}
        for key, credential in given.items():
            headers = {"Authorization": f"Bearer {credential.strip()}"} if isinstance(credential, str) else credential
            if not all(text.isascii() and text.isprintable() for pair in headers.items() for text in pair):
                raise ConfigurationError(f"The credential for {key!r} has a character that no header can carry.")
            self._headers[_recipient(key)] = dict(headers)

    def headers_for(self, match: Match) -> dict[str, str]:
        if not self._headers:
            return {}
        return dict(self._headers.get(origin_of(match.endpoint.url)) or self._headers.get(match.owner) or {})


class SameOriginRedirects(httpx.Auth):
    """Follows a redirect that keeps the request, such as to a trailing slash, but never to another origin."""

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        response = yield request
        onward = response.next_request
        if onward and response.status_code in (307, 308) and origin_of(str(onward.url)) == origin_of(str(request.url)):
            yield onward


def origin_of(url: str) -> Origin:
    """A gRPC endpoint may be a bare `host:port`, which has TLS on port 443."""
    parsed = httpx.URL(url if "://" in url else f"//{url}")
    tls = parsed.scheme in ("https", "grpcs") or (not parsed.scheme and parsed.port in (443, None))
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
