"""Access tokens from OAuth 2.0's client credentials grant (RFC 6749, section 4.4)."""

import asyncio
import logging
from base64 import b64encode
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from contextvars import Context
from math import inf
from typing import NamedTuple
from urllib.parse import quote_plus

from oauthlib.oauth2 import BackendApplicationClient, OAuth2Error
from yarl import URL

from registry.credentials.errors import CredentialError, CredentialUnavailable
from registry.domain.records import Clock
from registry.outbound.client import HttpReply, OutboundError
from registry.protocol.credentials import OAuth2

log = logging.getLogger(__name__)

# Sends one POST with these headers and this body, and follows no redirect.
Post = Callable[[URL, Mapping[str, str], bytes], Awaitable[HttpReply]]

_ASSUMED_LIFETIME, _LONGEST_LIFETIME = 600, 86_400
_LONGEST_RETRY_PAUSE = 8.0
_LONGEST_PAUSE_AFTER_REFUSAL = 300.0
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}
# The only text from an issuer that we repeat, since `token_url` may name any server that the registry can reach.
_ERROR_CODES = (
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "invalid_scope",
    "invalid_target",
    "unauthorized_client",
    "unsupported_grant_type",
    "access_denied",
)


class _Token(NamedTuple):
    value: str
    received_at: float
    expires_at: float


class TokenSource:
    """Keeps one access token for all of a credential's requests.

    A token is renewed in the background once half its life has passed. So no request waits for the issuer, and an
    outage of the issuer that is shorter than the other half goes unnoticed.
    """

    def __init__(self, client: OAuth2, post: Post, clock: Clock) -> None:
        self._client, self._post, self._clock = client, post, clock
        self._token = _Token("", -inf, -inf)
        self._renew_at = -inf
        self._renewal: asyncio.Task[None] | None = None
        self._failure: CredentialError = CredentialUnavailable("Its credential's token issuer has not answered yet.")
        self._retry_pause = 0.0
        self._refused_at, self._pause_after_refusal = -inf, 0.0
        self._uses_basic = True
        self.failing_since: float | None = None
        self.recent_tokens: deque[str] = deque(maxlen=3)  # kept for redaction, since a long call may echo an old token

    def seconds_without_token(self) -> float:
        """Return how long the issuer has been failing while there was no valid token."""
        return 0.0 if self.failing_since is None else self._clock() - max(self.failing_since, self._token.expires_at)

    def _basic_authorization(self) -> str:
        pair = f"{quote_plus(self._client.client_id)}:{quote_plus(self._client.client_secret)}"
        return f"Basic {b64encode(pair.encode()).decode()}"

    async def token(self) -> str:
        """Return a valid token, or raise `CredentialError` if there is none and the issuer gives none."""
        if self._clock() >= self._renew_at:
            self._start_renewal()
        if self._renewal and self._clock() >= self._token.expires_at:
            await asyncio.shield(self._renewal)
        if self._clock() >= self._token.expires_at:
            raise type(self._failure)(*self._failure.args)
        return self._token.value

    async def replace_refused(self, sent_at: float) -> bool:
        """Ask for a new token, since an agent refused a request sent at `sent_at`. Return whether there is a newer one.

        The old token stays in use until then, because other agents may accept it.
        If an agent refuses every token, renewals back off exponentially, since issuers charge for tokens.
        """
        now = self._clock()
        if self._token.received_at <= sent_at and now >= self._refused_at + self._pause_after_refusal:
            is_repeat = now < self._refused_at + 2 * _LONGEST_PAUSE_AFTER_REFUSAL
            pause = min(2 * self._pause_after_refusal, _LONGEST_PAUSE_AFTER_REFUSAL) if is_repeat else 1.0
            self._refused_at, self._pause_after_refusal = now, pause
            self._start_renewal()
        if self._renewal:
            await asyncio.shield(self._renewal)
        return self._token.received_at > sent_at

    def _start_renewal(self) -> None:
        # Use an empty context, since the renewal belongs to no single request or trace.
        self._renewal = self._renewal or asyncio.create_task(self._renew(), context=Context())

    async def _renew(self) -> None:
        asked_at = self._clock()
        try:
            value, lifetime = await self._fetch()
        except CredentialError as failure:
            if self.failing_since is None:
                self.failing_since = asked_at
                host = URL(self._client.token_url).host
                log.warning("an OAuth token cannot be fetched", extra={"issuer": host, "cause": str(failure)})
            self._retry_pause = min(2 * self._retry_pause or 0.5, _LONGEST_RETRY_PAUSE)
            self._failure, self._renew_at = failure, self._clock() + self._retry_pause
        else:
            margin = min(lifetime / 10, 30)  # allows for the request's travel time, and for clock skew
            self._token = _Token(value, self._clock(), asked_at + lifetime - margin)
            self._renew_at, self._retry_pause, self.failing_since = asked_at + lifetime / 2, 0.0, None
            self.recent_tokens.append(value)
        finally:
            self._renewal = None

    async def _fetch(self) -> tuple[str, float]:
        """Return a token and its lifetime in seconds."""
        reply = await self._ask(basic=self._uses_basic)
        # Issuers must accept the client's secret as HTTP Basic, but some accept it only in the form body.
        if reply.status in (400, 401, 403) and (other := await self._ask(basic=not self._uses_basic)).status == 200:
            reply, self._uses_basic = other, not self._uses_basic
        if reply.status in (408, 429) or reply.status >= 500:
            raise CredentialUnavailable(f"Its credential's token issuer answered {reply.status}.")
        code = None
        with suppress(ValueError, TypeError, AttributeError, ArithmeticError, RecursionError):
            try:
                token = BackendApplicationClient(self._client.client_id).parse_request_body_response(
                    reply.body.decode()
                )
                value, lifetime = token["access_token"], token.get("expires_in") or _ASSUMED_LIFETIME
                if reply.status == 200 and value and value.isascii() and value.isprintable() and lifetime > 0:
                    return value, min(lifetime, _LONGEST_LIFETIME)
            except OAuth2Error as error:
                code = error.error if error.error in _ERROR_CODES else None
        answer = f"{reply.status} ({code})" if code else str(reply.status)
        raise CredentialError(
            f"Its credential's token issuer answered {answer}, and gave no token. Check the credential's `oauth2`."
        )

    async def _ask(self, *, basic: bool) -> HttpReply:
        client = self._client
        form = BackendApplicationClient(client.client_id).prepare_request_body(
            scope=client.scopes,
            audience=client.audience,
            include_client_id=not basic,
            client_secret=None if basic else client.client_secret,
        )
        headers = _FORM | ({"Authorization": self._basic_authorization()} if basic else {})
        try:
            return await self._post(URL(client.token_url), headers, form.encode())
        except OutboundError as fault:
            if fault.kind == "not_allowed":  # its message would name the issuer's host
                raise CredentialError("Its credential's token issuer is outside the address policy.") from None
            raise CredentialUnavailable(f"Its credential's token issuer {fault}.") from None
