"""Single sign-on: a JWT from the operator's OpenID Connect issuer becomes a caller."""

import asyncio
import logging
import math
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, get_args

import msgspec
from joserfc import jwt
from joserfc.errors import ClaimError, ExpiredTokenError, InvalidClaimError, InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet, import_key
from joserfc.jws import JWSRegistry

from registry.domain.permissions import JWT_ID_PREFIX, Caller
from registry.domain.records import Clock, digest
from registry.protocol.errors import ConfigurationError, Forbidden, RegistryUnavailable, Unauthorized
from registry.protocol.schemas import NamespaceOrAll, Owner, Role
from registry.settings import Settings, flag, variable

log = logging.getLogger(__name__)

# Returns a document's bytes, or raises `RegistryUnavailable` with the cause.
Fetch = Callable[[str], Awaitable[bytes]]

# The prefix keeps someone who can choose a claim's value from posing as the owner of a stored token.
OWNER_PREFIX = "oidc:"

# An MCP host asks for a JWT whose audience is the URL of its server (RFC 8707).
MCP_PATH = r"/mcp(?:/[a-z0-9._-]{1,63})?"

_ROLES: tuple[Role, ...] = get_args(Role)  # weakest first
# HMAC algorithms are left out: the key set is public, so anyone could sign with a shared secret from it.
_ALGORITHMS = [*(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)), "EdDSA", "Ed25519"]
_CLOCK_SKEW = 60
_LEAST_BETWEEN_FETCHES = 5.0
_REFRESH_SECONDS = 300.0


class _Discovery(msgspec.Struct):
    issuer: str
    jwks_uri: str


class _PublishedKeys(msgspec.Struct):
    keys: list[dict[str, Any]]


class IssuerKeys:
    """The issuer's signing keys. While the issuer cannot be reached, the last keys fetched stay in use."""

    def __init__(self, settings: Settings, fetch: Fetch, clock: Clock, on_withdrawal: Callable[[], None]) -> None:
        self._issuer, self._url = (settings.oidc_issuer or "").rstrip("/"), settings.oidc_jwks_url
        self._fetch, self._clock, self._on_withdrawal = fetch, clock, on_withdrawal
        self._lock = asyncio.Lock()
        self._fetched_at = -math.inf
        # Replaced by the issuer's own spelling, since MCP hosts compare it exactly.
        self.issuer = settings.oidc_issuer or ""
        self.current = KeySet([])
        self.issuer_is_away = False

    async def run(self) -> None:
        """Refresh the keys periodically, so that a withdrawn key stops working even if no JWT names a new one."""
        while True:
            await self.refresh()
            await asyncio.sleep(_REFRESH_SECONDS)

    async def refresh(self) -> None:
        """Fetch the keys, unless that was just done.

        Anyone can trigger this by sending a JWT with an unknown key id.
        """
        async with self._lock:
            if 0 <= self._clock() - self._fetched_at < _LEAST_BETWEEN_FETCHES:
                return
            try:
                keys = await self._download()
            except (RegistryUnavailable, ValueError) as error:
                self.issuer_is_away = True
                log.warning("the OIDC issuer's keys cannot be fetched", extra={"cause": str(error)})
            else:
                withdrawn = {key.thumbprint() for key in self.current} - {key.thumbprint() for key in keys}
                self.current, self.issuer_is_away = keys, False
                if withdrawn:
                    self._on_withdrawal()
            self._fetched_at = self._clock()

    async def _download(self) -> KeySet:
        published = msgspec.json.decode(await self._fetch(self._url or await self._discover()), type=_PublishedKeys)
        keys = []
        for key in published.keys:
            with suppress(JoseError, ValueError, TypeError, KeyError):  # skip a bad key, and keep the others
                keys.append(import_key(key))
        return KeySet(keys)

    async def _discover(self) -> str:
        found = msgspec.json.decode(
            await self._fetch(f"{self._issuer}/.well-known/openid-configuration"), type=_Discovery
        )
        if found.issuer.rstrip("/") != self._issuer:
            raise ValueError(f"The discovery document is of the issuer {found.issuer[:200]!r}. Check --oidc-issuer.")
        if self._issuer.startswith("https://") and not found.jwks_uri.startswith("https://"):
            raise ValueError("The discovery document names keys that are not served over https.")
        self.issuer = found.issuer
        return found.jwks_uri


class SingleSignOn:
    def __init__(self, settings: Settings, keys: IssuerKeys, clock: Clock) -> None:
        self._settings, self._keys, self._clock = settings, keys, clock
        self._roles = _role_map(settings.oidc_role_map)
        self._signatures = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
        self._signatures.max_header_length = 16_384  # some issuers send their certificate chain
        issuer = (settings.oidc_issuer or "").rstrip("/")
        audiences = [re.escape(audience) for audience in settings.oidc_audience]
        if settings.public_url:  # never the Host header, which the sender chooses
            audiences.append(f"{re.escape(settings.public_url.rstrip('/'))}(?:{MCP_PATH})?/?")
        self._audience = re.compile("|".join(audiences))
        self._claims = jwt.JWTClaimsRegistry(
            now=lambda: int(clock()),
            leeway=_CLOCK_SKEW,
            iss={"essential": True, "values": [issuer, f"{issuer}/"]},
            sub={"essential": True},
            exp={"essential": True},
        )

    async def verify(self, token: str) -> Caller:
        try:
            claims = await self._signed_claims(token)
            self._claims.validate(claims)
            if not any(map(self._audience.fullmatch, _audiences_in(claims))):
                raise InvalidClaimError("aud")
            expires_at = float(claims["exp"])
            if expires_at <= self._clock():  # the allowance for skew is for `nbf` and `iat` alone
                raise ExpiredTokenError("exp")
        except ExpiredTokenError:
            raise Unauthorized("The JWT has expired. Get a new one from its issuer.") from None
        except ClaimError as error:
            detail = f"The JWT's claim `{error.claim}` is missing or wrong. Get one that is meant for this registry."
            raise Unauthorized(detail) from None
        except (JoseError, ValueError, TypeError, OverflowError, RecursionError):
            raise Unauthorized("The JWT is malformed, or not signed with a key of the registry's issuer.") from None
        owner = self._owner(claims)
        token_id = JWT_ID_PREFIX + digest(claims["sub"].encode(errors="backslashreplace"))[:16]
        calls = _namespaces_in(claims, self._settings.oidc_call_namespaces_claim)
        return Caller.of(token_id, owner, owner, self._role(claims), *self._namespaces(claims), expires_at, calls)

    async def _signed_claims(self, token: str) -> jwt.Claims:
        with suppress(InvalidKeyIdError):
            return jwt.decode(token, self._keys.current, registry=self._signatures).claims
        await self._keys.refresh()
        if self._keys.issuer_is_away:
            detail = (
                "The JWT cannot be checked, since its issuer's keys cannot be fetched. The registry's log says why."
            )
            raise RegistryUnavailable(detail, retry_after=_LEAST_BETWEEN_FETCHES)
        return jwt.decode(token, self._keys.current, registry=self._signatures).claims

    def _owner(self, claims: jwt.Claims) -> str:
        name = self._settings.oidc_owner_claim
        if name == "email" and claims.get("email_verified") in (False, "false"):
            raise Forbidden("The JWT's email address names its owner, and is not verified. Verify it at the issuer.")
        value = _claim(claims, name)
        if not (value and isinstance(value, str) and value.isprintable() and _is_valid(OWNER_PREFIX + value, Owner)):
            raise Forbidden(f"The JWT's claim `{name}` must name its owner. Ask an admin to check the issuer's set-up.")
        return OWNER_PREFIX + value

    def _role(self, claims: jwt.Claims) -> Role:
        name = self._settings.oidc_role_claim
        if roles := [self._roles[value] for value in _values(claims, name) if value in self._roles]:
            return max(roles, key=_ROLES.index)
        raise Forbidden(f"The JWT is valid, but its claim `{name}` gives no role here. Ask an admin for one.")

    def _namespaces(self, claims: jwt.Claims) -> tuple[list[str], list[str]]:
        """Return the namespaces that the JWT may write to, and the further ones that it may read."""
        names = (self._settings.oidc_namespaces_claim, self._settings.oidc_read_namespaces_claim)
        writes, reads = (_namespaces_in(claims, name) for name in names)
        if not (writes or reads) and any(_claim(claims, name) for name in names):
            # The issuer meant to confine this JWT, so it must not fall back on the namespace `default`.
            raise Forbidden(f"The JWT's claim `{names[0]}` names no valid namespace. Ask an admin to correct it.")
        return writes, reads


def _role_map(pairs: tuple[str, ...]) -> Mapping[str, Role]:
    """Parse VALUE=ROLE pairs. With no pairs, each role's own name grants it.

    With any pairs, only they count, so a group that happens to be named `admin` grants nothing.
    """
    roles = {}
    for pair in pairs or (f"{role}={role}" for role in _ROLES):
        value, _, role = pair.rpartition("=")
        if not value or role not in _ROLES:
            setting = f"{flag('oidc_role_map')} ({variable('oidc_role_map')})"
            raise ConfigurationError(f"{setting} takes VALUE=ROLE, with one of {', '.join(_ROLES)}, not {pair!r}.")
        roles[value] = role
    return roles


def _audiences_in(claims: jwt.Claims) -> list[str]:
    """Return the JWT's audiences. Amazon Cognito's access tokens have no `aud`, and use `client_id` instead."""
    is_of_cognito = "aud" not in claims and claims.get("token_use") == "access"
    value = claims.get("client_id" if is_of_cognito else "aud")
    return [name for name in (value if isinstance(value, list) else [value]) if name and isinstance(name, str)]


def _claim(claims: Any, name: str) -> Any:
    """Return a claim by its dotted path, or None. A key may itself contain dots, as a URL does."""
    if not isinstance(claims, dict):
        return None
    if name in claims:
        return claims[name]
    inner = (_claim(value, name[len(key) + 1 :]) for key, value in claims.items() if name.startswith(f"{key}."))
    return next(filter(None, inner), None)


def _values(claims: jwt.Claims, name: str) -> list[str]:
    value = _claim(claims, name)
    if isinstance(value, str):
        return value.split() if name in ("scope", "scp") else [value]
    return [item for item in value if isinstance(item, str)] if isinstance(value, list | dict) else []


def _namespaces_in(claims: jwt.Claims, name: str) -> list[str]:
    """Return the claim's values that are valid namespace names. A list of groups may hold others."""
    return [value for value in _values(claims, name) if _is_valid(value, NamespaceOrAll)]


def _is_valid(value: str, shape: Any) -> bool:
    try:
        msgspec.convert(value, shape)
    except ValueError:
        return False
    return True
