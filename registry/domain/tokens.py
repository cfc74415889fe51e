"""How a stored token changes: its rights, and its secret. Pure."""

import math
from datetime import UTC

from msgspec import UNSET
from msgspec.structs import asdict, replace

from registry.domain.records import OldSecret, TokenRecord
from registry.protocol.errors import Conflict, InvalidRequest
from registry.protocol.tokens import TokenPatch

_MOST_OLD_SECRETS = 10


def patched(token: TokenRecord, patch: TokenPatch) -> TokenRecord:
    given = {name: value for name, value in asdict(patch).items() if value not in (None, UNSET)}
    if patch.expires_at is not UNSET:
        given["expires_at"] = patch.expires_at and patch.expires_at.astimezone(UTC)
    token = replace(token, **given)
    if not (token.namespaces or token.read_namespaces):  # naming neither means `default`, which could widen its rights
        raise InvalidRequest("A token needs one of `namespaces` or `read_namespaces`. To leave it none, revoke it.")
    return token


def rotated(token: TokenRecord, digest: str, *, now: float, overlap: float) -> TokenRecord:
    """Give the token a new secret. Each earlier one ends after the overlap, or sooner if it was already due to."""
    earlier = (*token.old_secrets, OldSecret(token.secret_number, token.digest, math.inf))
    ending = (replace(secret, ends_at=min(secret.ends_at, now + overlap)) for secret in earlier)
    old_secrets = tuple(secret for secret in ending if secret.ends_at > now)
    if len(old_secrets) > _MOST_OLD_SECRETS:
        raise Conflict(f"{_MOST_OLD_SECRETS} old secrets of this token still work. Wait, or rotate it with no overlap.")
    return replace(token, digest=digest, secret_number=token.secret_number + 1, old_secrets=old_secrets)


def secrets_of(token: TokenRecord) -> dict[str, int]:
    """Return the number of each of the token's secrets, by digest."""
    return {secret.digest: secret.number for secret in token.old_secrets} | {token.digest: token.secret_number}


def end_of_secret(token: TokenRecord, number: int) -> float:
    """Return the time at which one of the token's secrets stops working."""
    if number == token.secret_number:
        return math.inf
    return next((secret.ends_at for secret in token.old_secrets if secret.number == number), 0.0)
