"""Authenticates callers, limits their request rates, and ends open requests on revocation, expiry or shutdown."""

import asyncio
import hmac
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from registry import descriptors
from registry.caching import Budget, size_of
from registry.directory.follower import Follower
from registry.domain.permissions import ANONYMOUS, JWT_ID_PREFIX, NEEDS_A_TOKEN, SET_ADMIN_ID_PREFIX, Caller
from registry.domain.records import Clock, TokenRecord, digest
from registry.domain.tokens import end_of_secret, secrets_of
from registry.fairness import ShareExceeded, Shares
from registry.protocol.errors import RateLimited, Unauthorized
from registry.settings import MIB, Settings

TOKEN_PREFIX = "areg_"
_MOST_REMEMBERED = 10_000
_BURST_SECONDS = 5
_MOST_UNREAD_BYTES = 256 * MIB  # per owner
_NOT_CURRENT = (
    "The token is unknown, expired, revoked or replaced. Ask an admin for a new one. "
    "If no admin token is left, run `agent-registry token reset` on the registry's machine."
)


class Access:
    def __init__(self, settings: Settings, follower: Follower, clock: Clock) -> None:
        self._settings, self._follower, self._clock = settings, follower, clock
        self._tokens = follower.directory.records(TokenRecord)
        self._tokens_by_digest: dict[str, TokenRecord] = {}
        self._rights: dict[str, Caller] = {}  # by token id, for each stored token that has no parent
        self.used_at: dict[str, float] = {}  # by token id, until `TokenUses` has saved it
        self.verify_jwt: Callable[[str], Awaitable[Caller]] | None = None
        self.issuer: Callable[[], str] = lambda: ""  # returns the name of the OIDC issuer
        self._reads, self._writes = RateLimit(settings.read_rate, "reads"), RateLimit(settings.write_rate, "writes")
        self._known: dict[str, Caller] = {}
        self._open: set[OpenRequest] = set()
        self._connections = Shares(descriptors.for_requests())
        self.unread_bytes = Shares()  # of large replies that wait for their callers
        self._known_bytes = Budget(32 * MIB, self._known.clear)
        self.is_closing = False
        self._admin = None
        self._admin_secret = (settings.admin_token or "").strip().encode()  # one read from a file ends in a newline
        if self._admin_secret:
            # The id is derived from the secret, so changing the secret ends the sessions that were made with the old
            # one.
            token_id = SET_ADMIN_ID_PREFIX + digest(self._admin_secret)[:4]
            self._admin = Caller.of(token_id, "admin", "admin", "admin")
        follower.directory.subscribe_to(TokenRecord, self._on_token_change)

    def known(self, secret: str) -> Caller | None:
        """Return the secret's caller without any I/O, or None if it is not known here. An empty secret is anonymous."""
        caller = self._known.get(secret) or self._look_up(secret)
        return caller if caller and (caller.expires_at is None or caller.expires_at > self._clock()) else None

    def spend(self, caller: Caller, *, writes: bool = False) -> None:
        """Count a request against its owner's rate of reads, or of writes."""
        self.used_at[caller.origin_id] = self._clock()
        (self._writes if writes else self._reads).spend(caller)

    async def authenticate(self, secret: str) -> Caller:
        if caller := self.known(secret):
            return caller
        if not secret:
            raise Unauthorized(NEEDS_A_TOKEN)
        if self.verify_jwt and secret.count(".") == 2:
            return self._remember(secret, await self.verify_jwt(secret))
        if secret.startswith(TOKEN_PREFIX) and (caller := await self._follower.find(lambda: self.known(secret))):
            return caller
        raise Unauthorized(_NOT_CURRENT)

    def require_current(self, caller: Caller) -> None:
        """Refuse a caller whose token has ended since it was authenticated. Call this after a request has waited."""
        if self._seconds_left(caller) <= 0:
            raise Unauthorized(_NOT_CURRENT)

    def is_current(self, token_id: str) -> bool:
        """Return whether the token is still valid, apart from expiry: neither it nor a parent has been revoked."""
        if token_id.startswith(SET_ADMIN_ID_PREFIX):
            return self._admin is not None and token_id == self._admin.token_id
        if token_id == ANONYMOUS.token_id or token_id.startswith(JWT_ID_PREFIX):
            return True  # a JWT can only expire
        token = self._tokens.get(token_id)
        if not token or token.revoked or (token.kind == "generated" and self._admin):
            return False
        return token.parent_id is None or self.is_current(token.parent_id)

    def present_rights(self, caller: Caller) -> Caller | None:
        """Return the token's current rights, or None if it was revoked. This is for work that outlives its request."""
        return self._rights.get(caller.token_id, caller) if self.is_current(caller.token_id) else None

    def held_open(
        self, caller: Caller, seconds: float = math.inf, *, grace: float = 0.0, expires: bool = True
    ) -> "OpenRequest":
        """Return a context manager for a long request, which cancels its block without raising an error.

        The block ends after `seconds`, when the caller's token ends, or `grace` seconds after shutdown begins. With
        `expires=False` it outlives the token's expiry, but not its revocation.
        """
        seconds = min(seconds, self._seconds_left(caller, expires=expires), grace if self.is_closing else math.inf)
        return OpenRequest(self._open, caller, seconds, grace, expires)

    def note_open_requests(self) -> None:
        """Mark the token of each open request as used: a token that holds a stream open sends no new requests."""
        self.used_at.update(dict.fromkeys((request.caller.origin_id for request in self._open), self._clock()))

    def require_reading(self, caller: Caller) -> None:
        """Refuse an owner whose callers ask for large replies faster than they read them."""
        if self.unread_bytes.held_by(caller.owner) >= _MOST_UNREAD_BYTES:
            detail = f"Replies of {_MOST_UNREAD_BYTES // MIB} MiB wait for this owner's callers. Read them first."
            raise RateLimited(detail, retry_after=1)

    def connection(self, caller: Caller, count: int = 1, *, greed: float = 4) -> "_Connection":
        """Count a long request against its owner's share of this process's connections, or raise RateLimited."""
        try:
            self._connections.take(caller.owner, count, greed=greed)
        except ShareExceeded:
            detail = f"This owner holds its share of the registry's connections. {descriptors.advice()}"
            raise RateLimited(detail, code="too_many_connections", retry_after=1) from None
        return _Connection(self._connections, caller.owner, count)

    def end_open_requests(self) -> None:
        """End each open request after its grace period.

        Call this as shutdown begins, because uvicorn waits for open requests before it ends the lifespan.
        """
        self.is_closing = True
        for request in self._open:
            request.end(within=request.grace)

    def forget_jwts(self) -> None:
        """Make every JWT be verified again, and end their open requests. Call this when a signing key is withdrawn."""
        self._known.clear()
        for request in self._open:
            if request.caller.token_id.startswith(JWT_ID_PREFIX):
                request.end()

    def _seconds_left(self, caller: Caller, *, expires: bool = True) -> float:
        """Return how long the caller's access lasts.

        It ends when the token expires or is revoked, when the secret that was presented is retired, or as soon as the
        token loses a right.
        """
        if not self.is_current(caller.token_id):
            return 0.0
        ends_at = caller.expires_at if expires and caller.expires_at else math.inf
        if rights := self._rights.get(caller.origin_id):
            if not rights.covers(caller):
                return 0.0
            ends_at = min(ends_at, end_of_secret(self._tokens[caller.origin_id], caller.secret_number))
        return ends_at - self._clock()

    def _on_token_change(self, before: TokenRecord | None, after: TokenRecord | None) -> None:
        if before:
            self._rights.pop(before.id, None)
            for hashed in secrets_of(before):
                self._tokens_by_digest.pop(hashed, None)
        if after:
            self._tokens_by_digest |= dict.fromkeys(secrets_of(after), after)
            if not after.parent_id:
                self._rights[after.id] = caller_of(after)
        if before:
            self._known.clear()
            for request in self._open:
                if request.caller.owner != before.owner:
                    continue
                if (seconds := self._seconds_left(request.caller, expires=request.expires)) < math.inf:
                    request.end(within=seconds)

    def _look_up(self, secret: str) -> Caller | None:
        if not secret:
            return ANONYMOUS if self._settings.public_reads else None
        if self._admin and hmac.compare_digest(secret.strip().encode(), self._admin_secret):
            return self._remember(secret, self._admin)
        token = self._tokens_by_digest.get(hashed := digest(secret.encode()))
        if not token or token.kind == "link":
            return None
        made_from = token.parent_id
        while (parent := self._tokens.get(made_from or "")) and parent.parent_id:
            made_from = parent.parent_id
        caller = replace(caller_of(token), made_from=made_from, secret_number=secrets_of(token)[hashed])
        if self._seconds_left(caller) <= 0:
            return None
        origin = self._tokens.get(caller.origin_id)
        # A caller with a rotated-out secret is not cached, because no change would evict it when the overlap ends.
        return caller if origin and origin.secret_number != caller.secret_number else self._remember(secret, caller)

    def _remember(self, secret: str, caller: Caller) -> Caller:
        self._known_bytes.spend(size_of((secret, caller)))
        self._known[secret] = caller
        return caller


@dataclass(slots=True)
class _Connection:
    """Releases the owner's share of connections when its block ends."""

    shares: Shares
    owner: str
    count: int

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        self.shares.release(self.owner, self.count)


class OpenRequest:
    """A block that other tasks can cut short.

    This is a class because each held lease has one, and a generator-based context manager takes more memory.
    """

    __slots__ = ("_open_requests", "_timeout", "caller", "expires", "grace")

    def __init__(
        self, open_requests: "set[OpenRequest]", caller: Caller, seconds: float, grace: float, expires: bool
    ) -> None:
        self._open_requests, self.caller, self.grace, self.expires = open_requests, caller, grace, expires
        self._timeout = asyncio.timeout(None if seconds == math.inf else seconds)

    @property
    def was_cut_short(self) -> bool:
        return self._timeout.expired()

    def end(self, *, within: float = 0.0) -> None:
        if not self.was_cut_short:
            self._timeout.reschedule(min(self._timeout.when() or math.inf, asyncio.get_running_loop().time() + within))

    async def __aenter__(self) -> "OpenRequest":
        await self._timeout.__aenter__()
        self._open_requests.add(self)
        return self

    async def __aexit__(self, *exception: Any) -> bool:
        self._open_requests.remove(self)
        try:
            await self._timeout.__aexit__(*exception)
        except TimeoutError:
            return True
        return False


class RateLimit:
    """A steady rate per owner, with a few seconds' worth of burst: the generic cell rate algorithm."""

    def __init__(self, rate: float, what: str) -> None:
        self._rate, self._what = rate, what
        self._paid_until: dict[str, float] = {}

    def spend(self, caller: Caller) -> None:
        now, owner = time.monotonic(), caller.owner
        paid_until = self._paid_until.get(owner, now)
        if paid_until - now > _BURST_SECONDS:
            wait = paid_until - now - _BURST_SECONDS
            detail = f"This token's owner is past its limit of {self._rate:g} {self._what} a second. Slow down."
            raise RateLimited(detail, retry_after=wait)
        if len(self._paid_until) > _MOST_REMEMBERED:
            self._paid_until = {name: until for name, until in self._paid_until.items() if until > now}
        self._paid_until[owner] = max(paid_until, now) + 1 / self._rate


def caller_of(token: TokenRecord) -> Caller:
    expires_at = token.expires_at.timestamp() if token.expires_at else None
    rights = (token.role, token.namespaces, token.read_namespaces)
    caller = Caller.of(token.id, token.name, token.owner, *rights, expires_at, token.call_namespaces)
    return replace(caller, secret_number=token.secret_number)
