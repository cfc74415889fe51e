"""Making, changing, listing and revoking tokens. Only a secret's hash is stored."""

import secrets
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

from msgspec.structs import asdict, replace
from sortedcontainers import SortedDict

from registry.directory.follower import Follower
from registry.domain.permissions import ANONYMOUS, SET_ADMIN_ID_PREFIX, Caller
from registry.domain.records import Clock, TokenRecord, digest
from registry.domain.tokens import patched, rotated
from registry.operations.access import TOKEN_PREFIX, caller_of
from registry.operations.paging import page_of
from registry.operations.token_uses import TokenUses
from registry.protocol.errors import Conflict, InvalidRequest, NotFound, RateLimited, Unauthorized
from registry.protocol.schemas import (
    DEFAULT_NAMESPACE,
    EVERY_NAMESPACE,
    NewToken,
    Page,
    Token,
    TokenRequest,
    expiry_fault,
)
from registry.protocol.tokens import Rotation, TokenPatch
from registry.store.writer import Writer

_LINK_LIFE = timedelta(minutes=15)
_SESSION_LIFE = timedelta(hours=12)
# The limit is needed because even a reader can create sessions, and every process keeps them all in memory.
_MOST_SESSIONS_PER_OWNER = 500


class Tokens:
    def __init__(self, writer: Writer, follower: Follower, uses: TokenUses, clock: Clock) -> None:
        self._writer, self._follower, self.uses, self._clock = writer, follower, uses, clock
        self._tokens = follower.directory.records(TokenRecord)

    async def create(self, caller: Caller, request: TokenRequest) -> NewToken:
        caller.require_admin()
        self._require_future(request.expires_at)
        reads = tuple(request.read_namespaces or ())
        # An admin may use every namespace, so for an admin the first one listed is only the default.
        namespaces = tuple(request.namespaces or (() if reads else [DEFAULT_NAMESPACE]))
        secret = new_secret()
        token = TokenRecord(
            id=secrets.token_hex(6),
            digest=digest(secret.encode()),
            name=request.name,
            role=request.role,
            owner=request.owner or request.name,
            namespaces=namespaces,
            read_namespaces=reads,
            created_at=self._now(),
            expires_at=request.expires_at and request.expires_at.astimezone(UTC),
            call_namespaces=tuple(request.call_namespaces or ()),
        )
        await self._writer.write_record(TokenRecord, token.id, caller.actor, "create token", lambda _: token)
        return NewToken(**asdict(_to_reply(token)), token=secret)

    async def update(self, caller: Caller, token_id: str, patch: TokenPatch) -> Token:
        """Change a token. If it loses a right, or will expire sooner, its sessions and open requests end."""
        caller.require_admin()
        self._require_future(patch.expires_at or None)
        before, after = await self._change(caller, token_id, "update token", lambda token: patched(token, patch))
        if not caller_of(after).covers(caller_of(before)):
            # These sessions no longer work, but they would again if the right were given back.
            for session in [token for token in self._tokens.values() if token.parent_id == token_id]:
                await self._writer.write_record(TokenRecord, session.id, caller.actor, "end session", _revoked)
        return (await self._with_uses([after]))[0]

    async def rotate(self, caller: Caller, token_id: str, rotation: Rotation) -> NewToken:
        """Give a token a new secret.

        It keeps its id, so the leases, webhooks and samples that rely on it keep working.
        """
        caller.require_admin()
        secret = new_secret()

        def rotate(token: TokenRecord) -> TokenRecord:
            return rotated(token, digest(secret.encode()), now=self._clock(), overlap=rotation.overlap_seconds)

        _, token = await self._change(caller, token_id, "rotate token", rotate)
        return NewToken(**asdict((await self._with_uses([token]))[0]), token=secret)

    async def page(self, caller: Caller, *, limit: int = 100, cursor: str | None = None) -> Page[Token]:
        caller.require_admin()
        listed = (token for token in self._tokens.values() if token.parent_id is None and not token.revoked)
        keyed = {token.created_at.isoformat(timespec="microseconds") + token.id: token for token in listed}
        page = page_of(SortedDict(keyed), limit, cursor)
        return Page(await self._with_uses(page.items), page.total, page.next_cursor)

    async def get(self, caller: Caller, token_id: str) -> Token:
        caller.require_admin()
        await self._follower.sync()
        token = self._tokens.get(token_id)
        if not token or token.revoked or token.parent_id:
            raise _unknown()
        return _to_reply(token)

    async def revoke(self, caller: Caller, token_id: str) -> None:
        """Revoke a token. An admin may revoke any, and a browser may end its own session."""
        if not (token_id == caller.token_id and self.is_session(caller)):
            caller.require_admin()
        token = await self._follower.find(lambda: self._tokens.get(token_id))
        if not token or token.revoked:
            raise _unknown()
        action = "end session" if token.kind == "session" else "revoke token"
        await self._writer.write_record(TokenRecord, token.id, caller.actor, action, _revoked, urgent=True)

    def is_session(self, caller: Caller) -> bool:
        token = self._tokens.get(caller.token_id)
        return token is not None and token.kind == "session"

    async def adopt(self, secret: str) -> Caller | None:
        """Store the secret from a data folder's token file as an admin token. Return None if it was revoked."""
        now, hashed = self._now(), digest(secret.encode())
        fresh = TokenRecord(_derived_id(hashed), hashed, "admin", "admin", "admin", (DEFAULT_NAMESPACE,), (), now)
        fresh = replace(fresh, kind="generated")
        token = await self._writer.write_record(
            TokenRecord, fresh.id, "registry", "create token", lambda stored: stored or fresh
        )
        return caller_of(token) if token and not token.revoked else None

    async def retire(self, hashed: str) -> None:
        """Revoke a generated admin token, for `token reset`, which runs on the registry's machine."""
        await self._writer.write_record(TokenRecord, _derived_id(hashed), "token reset", "revoke token", _revoked)

    async def sign_in_link(self, caller: Caller) -> str:
        """Return a one-time secret, which `trade_link` exchanges for a session within 15 minutes."""
        return await self._derive(caller, "link", _LINK_LIFE)

    async def start_session(self, caller: Caller) -> str:
        """Return a secret for a browser's cookie. The session has the caller's rights, and ends with its token."""
        return await self._derive(caller, "session", _SESSION_LIFE)

    async def trade_link(self, secret: str) -> str:
        """Use up a sign-in link's secret, and return the secret of a new session."""
        used: list[TokenRecord] = []
        hashed = digest(secret.encode())

        def use(link: TokenRecord | None) -> None:
            is_link = link is not None and (link.kind, link.digest) == ("link", hashed)
            if not (link and is_link and link.expires_at and link.expires_at > self._now()):
                raise Unauthorized("This link has been used or has expired. `agent-registry console` prints a new one.")
            used.append(link)

        await self._writer.write_record(TokenRecord, _derived_id(hashed), "registry", "use link", use)
        link = used[-1]
        if parent := self._tokens.get(link.parent_id or ""):
            return await self.start_session(replace(caller_of(parent), secret_number=link.secret_number))
        maker = replace(caller_of(link), token_id=link.parent_id or "")
        # The link was made with a JWT or the configured admin token.
        # A JWT's expiry is not stored, so the session ends when the link would have.
        never_expires = maker.token_id.startswith(SET_ADMIN_ID_PREFIX)
        return await self.start_session(replace(maker, expires_at=None) if never_expires else maker)

    async def sweep(self) -> None:
        """Delete the links and sessions that have expired."""
        now = self._now()
        for token in list(self._tokens.values()):
            if token.parent_id and token.expires_at and token.expires_at <= now:
                await self._writer.write_record(TokenRecord, token.id, "registry", "expire", lambda _: None)

    async def _change(
        self, caller: Caller, token_id: str, action: str, change: Callable[[TokenRecord], TokenRecord]
    ) -> tuple[TokenRecord, TokenRecord]:
        """Return the token before and after the change."""
        seen: list[TokenRecord] = []

        def decide(token: TokenRecord | None) -> TokenRecord:
            if not token or token.revoked or token.parent_id:
                raise _unknown()
            if token.kind == "generated":
                raise Conflict("This is a data folder's admin token. To replace it, run `agent-registry token reset`.")
            seen.append(token)
            return change(token)

        if not await self._follower.find(lambda: self._tokens.get(token_id)):
            raise _unknown()
        after = await self._writer.write_record(TokenRecord, token_id, caller.actor, action, decide, urgent=True)
        assert after is not None
        return seen[-1], after

    async def _with_uses(self, tokens: Sequence[TokenRecord]) -> list[Token]:
        used_at = await self.uses.read([token.id for token in tokens])
        return [_to_reply(token, used_at.get(token.id)) for token in tokens]

    def _require_future(self, expires_at: datetime | None) -> None:
        if expires_at and (fault := expiry_fault(expires_at, self._clock())):
            raise InvalidRequest(f"`expires_at` {fault}")

    async def _derive(self, caller: Caller, kind: Literal["link", "session"], life: timedelta) -> str:
        if caller == ANONYMOUS:
            raise Unauthorized("Signing in needs a token.")
        now, secret = self._now(), new_secret()
        derived = (token for token in self._tokens.values() if token.parent_id and token.owner == caller.owner)
        if sum((token.expires_at or now) > now for token in derived) >= _MOST_SESSIONS_PER_OWNER:
            detail = f"{caller.owner!r} has {_MOST_SESSIONS_PER_OWNER} sessions and sign-in links, the limit."
            raise RateLimited(f"{detail} Sign out of some, or wait until they expire.", retry_after=60)
        expires_at = min((now + life).timestamp(), caller.expires_at or float("inf"))
        hashed = digest(secret.encode())
        token = TokenRecord(
            id=_derived_id(hashed),
            digest=hashed,
            name=caller.name,
            role=caller.role,
            owner=caller.owner,
            namespaces=_named(caller.writes, caller.home),
            read_namespaces=_named(caller.reads, caller.home),
            created_at=now,
            expires_at=datetime.fromtimestamp(expires_at, UTC),
            kind=kind,
            parent_id=caller.token_id,
            call_namespaces=caller.call_namespaces,
            secret_number=caller.secret_number,
        )
        await self._writer.write_record(TokenRecord, token.id, caller.actor, f"create {kind}", lambda _: token)
        return secret

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self._clock(), UTC)


def new_secret() -> str:
    return TOKEN_PREFIX + secrets.token_urlsafe(32)


def _derived_id(hashed: str) -> str:
    """Return an id derived from a secret's hash, for a token that must be found by its secret alone."""
    return hashed[:12]


def _named(namespaces: frozenset[str] | None, home: str) -> tuple[str, ...]:
    """Return the namespaces as a token record lists them, with the home namespace first."""
    return (home, EVERY_NAMESPACE) if namespaces is None else tuple(sorted(namespaces, key=lambda name: name != home))


def _revoked(token: TokenRecord | None) -> TokenRecord | None:
    # A generated token is kept and marked as revoked, or the next start would adopt its file again.
    return replace(token, revoked=True) if token and token.kind == "generated" else None


def _unknown() -> NotFound:
    # The id is not repeated: it may be the secret, pasted by mistake.
    return NotFound("No token has that id. List the tokens to find it.", code="unknown_token")


def _to_reply(token: TokenRecord, last_used_at: datetime | None = None) -> Token:
    shown = {name: value for name, value in asdict(token).items() if name in Token.__struct_fields__}
    return Token(**shown, last_used_at=last_used_at)
