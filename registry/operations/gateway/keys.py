"""The gateway's keys: one for the MACs in ids, and a daily one that signs the JWT which tells an agent who is calling.

All are derived from one secret in the database, so nodes agree on them and rotate them without any coordination.
"""

import asyncio
import hmac
from contextlib import suppress
from functools import lru_cache
from typing import Any

from cryptography.hazmat.primitives.asymmetric import ec
from joserfc import jws, jwt
from joserfc.errors import JoseError
from joserfc.jwk import ECKey

from registry.domain.records import Clock
from registry.protocol.errors import RegistryUnavailable
from registry.protocol.schemas import Match
from registry.store.database import Database
from registry.store.secrets import shared_secret

CALLER_HEADER = "Agent-Registry-Caller"
DEFAULT_ISSUER = "agent-registry"

_DAY = 86_400
_RELOAD_SECONDS = 60
_JWT_SECONDS = 120
_JWT_REUSE_SECONDS = 30  # signing costs as much as all the rest of a call
_CLOCK_SKEW = 30


class GatewayKeys:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock = database, clock
        # Never use the Host header, which the caller chooses.
        self._issuer = (database.settings.public_url or DEFAULT_ISSUER).rstrip("/")
        self._secret = self.mac_key = b""
        self._signed = lru_cache(maxsize=10_000)(self._sign)

    async def load(self) -> None:
        self._secret = await shared_secret(self._database, "gateway")
        self.mac_key = hmac.digest(self._secret, b"ids", "sha256")

    async def run(self) -> None:
        """Reload the secret periodically, since an operator replaces a leaked one by deleting its row."""
        while True:
            await asyncio.sleep(_RELOAD_SECONDS)
            with suppress(RegistryUnavailable):
                await self.load()

    def public_keys(self) -> dict[str, Any]:
        """Return the JWKS.

        It includes tomorrow's key, so an agent that caches it for a day never meets an unknown one.
        """
        return {"keys": [key.as_dict(private=False) for key in self._published()]}

    def caller_jwt(self, owner: str, match: Match) -> str:
        now = int(self._clock()) // _JWT_REUSE_SECONDS * _JWT_REUSE_SECONDS
        return self._signed(self._secret, now, owner, match.endpoint.url, match.namespace, match.owner, match.skill.id)

    def caller_headers(self, owner: str, match: Match) -> dict[str, str]:
        return {CALLER_HEADER: self.caller_jwt(owner, match)}

    def is_ours(self, token: str) -> bool:
        """Return whether a JWT names one of our keys. Its signature is not checked."""
        with suppress(JoseError, ValueError, TypeError, AttributeError, RecursionError):
            return jws.extract_compact(token.encode()).headers().get("kid") in [key.kid for key in self._published()]
        return False

    def _published(self) -> list[ECKey]:
        today = int(self._clock()) // _DAY
        return [_signing_key(self._secret, day) for day in (today, today + 1, today - 1)]

    def _sign(self, secret: bytes, now: int, owner: str, url: str, namespace: str, agent_owner: str, skill: str) -> str:
        key = _signing_key(secret, now // _DAY)
        claims = {"iss": self._issuer, "sub": owner, "aud": url, "iat": now - _CLOCK_SKEW, "exp": now + _JWT_SECONDS}
        claims |= {"namespace": namespace, "agent_owner": agent_owner, "skill": skill}
        return jwt.encode({"alg": "ES256", "kid": key.kid}, claims, key)


@lru_cache(maxsize=8)
def _signing_key(secret: bytes, day: int) -> ECKey:
    curve, seed = ec.SECP256R1(), hmac.digest(secret, b"signing %d" % day, "sha512")
    private = ec.derive_private_key(int.from_bytes(seed) % (curve.group_order - 1) + 1, curve)
    key = ECKey(private, private, {"use": "sig", "alg": "ES256"})
    key.ensure_kid()
    return key
