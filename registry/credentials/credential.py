"""A decrypted credential, and what it adds to a request."""

import asyncio
from collections.abc import Mapping

from yarl import URL

from registry.calling.route import OutboundError, Route
from registry.credentials.certificates import ClientCertificate
from registry.credentials.errors import CredentialError
from registry.credentials.oauth import TokenSource
from registry.domain.address_policy import Reach
from registry.domain.credentials import expiry_of
from registry.domain.prefixes import covers
from registry.domain.records import CredentialRecord
from registry.domain.redaction import Redactor
from registry.outbound.client import HttpReply, OutboundClient
from registry.protocol.credentials import Secrets
from registry.protocol.tls import tls_context
from registry.store.clock import SteadyClock

_LARGEST_TOKEN_REPLY = 65_536
_HTTP_SCHEMES = {"grpc": "http", "grpcs": "https"}
_NEEDS_TLS = "was not contacted: it has a public address, to which a credential is sent only over TLS"


class OpenCredential:
    def __init__(self, record: CredentialRecord, secrets: Secrets, outbound: OutboundClient, clock: SteadyClock):
        self.record, self._outbound, self._clock = record, outbound, clock
        self.query_names, self.has_certificate = record.query_names, secrets.certificate is not None
        self._prefixes = [URL(prefix, encoded=True) for prefix in record.prefixes]
        self._headers = (secrets.headers or {}) | _bearer(secrets.bearer)
        self._query = secrets.query or {}
        self._values = [*self._headers.values(), *self._query.values()]
        self._tokens, self._certificate, self._tls = None, None, None
        if secrets.oauth2:
            self._tokens = TokenSource(secrets.oauth2, self._post_to_issuer, clock)
            self._values += [secrets.oauth2.client_secret]
        if secrets.certificate:
            # Connections are pooled by TLS context, so one opened with this certificate never serves anyone else.
            self._tls = tls_context(outbound.settings.ca_file)
            self._certificate = ClientCertificate(secrets.certificate)
            self._certificate.load_into(self._tls)
        self.redactor, self._redacted_token = Redactor(self._values), ""

    def covers(self, url: URL) -> bool:
        if url.scheme in _HTTP_SCHEMES:  # a gRPC request's path names its method, so only the origin can be matched
            url = URL.build(scheme=_HTTP_SCHEMES[url.scheme], host=url.raw_host or "", port=url.port or 443)
        return any(covers(prefix, url) for prefix in self._prefixes)

    async def require_usable(self) -> None:
        """Raise `CredentialError` if the certificate has expired, or if no OAuth token can be fetched."""
        expires_at = self.record.expires_at
        if expiry_of(expires_at, self._clock.date(self._clock()).timestamp()) == "expired":
            raise CredentialError(f"Its client certificate expired on {expires_at:%Y-%m-%d}. Store a new one.")
        if self._tokens:
            await self._tokens.token()

    async def add_to(self, route: Route, url: URL) -> Route:
        """Add the credential to a route, if it covers the URL. This is the only place where a secret joins a request.

        Raise `OutboundError` if the request must not be sent.
        """
        redact_others = route.redact
        route = route._replace(redact=lambda data: self.redactor.redact(redact_others(data)))
        if not self.covers(url):
            return route
        self._require_privacy(route, url)
        try:
            token = await self._tokens.token() if self._tokens else None
        except CredentialError as fault:
            raise fault.as_outbound_error() from None
        if self._tokens and token != self._redacted_token:
            self._redacted_token = token or ""
            self.redactor = Redactor([*self._values, *self._tokens.recent_tokens], oauth_token=self._redacted_token)
        headers = {**route.headers, **self._headers, **_bearer(token)}
        query = {**route.query, **self._query}
        return self._with_certificate(route)._replace(headers=headers, query=query)

    async def replace_refused_token(self, sent_at: float) -> bool:
        """Renew the OAuth token after an agent refused a request sent at `sent_at`.

        Return whether there is a newer one.
        """
        return self._tokens is not None and await self._tokens.replace_refused(sent_at)

    def seconds_without_issuer(self) -> float:
        """Return how long the issuer has been failing while there was no valid OAuth token."""
        return self._tokens.seconds_without_token() if self._tokens else 0.0

    def _with_certificate(self, route: Route) -> Route:
        if not self._certificate:
            return route
        return route._replace(tls=self._tls, certificate=(self._certificate.key_pem, self._certificate.chain_pem))

    def _require_privacy(self, route: Route, url: URL) -> None:
        """Refuse plain text to a public address, since anyone on the path or in control of DNS would get the secret."""
        if url.scheme in ("http", "grpc") and any(map(self._outbound.is_public, route.addresses)):
            raise OutboundError("not_allowed", _NEEDS_TLS)

    async def _post_to_issuer(self, url: URL, headers: Mapping[str, str], body: bytes) -> HttpReply:
        async def secure(route: Route, url: URL) -> Route:
            self._require_privacy(route, url)
            return self._with_certificate(route) if self.covers(url) else route

        deadline = asyncio.get_running_loop().time() + self._outbound.settings.fetch_timeout
        return await self._outbound.with_routes(secure).request(
            url, Reach(self.record.reach), deadline=deadline, headers=headers, body=body, max_bytes=_LARGEST_TOKEN_REPLY
        )


def _bearer(token: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {token}"} if token else {}
