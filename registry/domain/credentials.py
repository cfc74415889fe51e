"""What makes a credential valid, and when its certificate needs replacing. Pure."""

import re
from collections.abc import Collection
from datetime import datetime
from typing import Literal
from urllib.parse import quote

import msgspec
from msgspec.structs import replace
from yarl import URL

from registry.domain.headers import is_header_name, is_reserved
from registry.domain.records import digest
from registry.domain.redaction import SHORTEST_SECRET
from registry.protocol.credentials import Secrets
from registry.protocol.errors import InvalidRequest

Expiry = Literal["expiring", "expired"]

EXPIRY_NOTICE_SECONDS = 14 * 86_400
EXPIRING = "certificate_expiring"  # the code of the warning on an agent whose certificate will soon expire
REFUSED = "credential_refused"  # the code of the problem of an endpoint that refuses its credential


def credential_id(owner: str, name: str) -> str:
    return digest(msgspec.json.encode(["credential", owner, name]))[:16]


def kinds_of(secrets: Secrets) -> tuple[str, ...]:
    return tuple(kind for kind in Secrets.__struct_fields__ if getattr(secrets, kind))


def validated(given: Secrets) -> Secrets:
    """Return the secrets as they will be sent, or refuse them. No refusal quotes a value."""
    if not (kinds := kinds_of(given)):
        raise InvalidRequest("A credential needs `bearer`, `headers`, `query`, `oauth2` or `certificate`.")
    headers = {name.lower(): _header_value(value, "`headers`") for name, value in (given.headers or {}).items()}
    if len(headers) < len(given.headers or ()):
        raise InvalidRequest("`headers` names one header twice.")
    if not all(map(is_header_name, headers)):
        raise InvalidRequest("A name in `headers` has a character that no header's name can have.")
    if reserved := next(filter(is_reserved, headers), None):
        raise InvalidRequest(f"A credential cannot set the header {reserved!r}, because its name is reserved.")
    if ("bearer" in kinds) + ("oauth2" in kinds) + ("authorization" in headers) > 1:
        raise InvalidRequest("`bearer`, `oauth2` and an `Authorization` header all set that one header. Give only one.")
    bearer = given.bearer and _header_value(re.sub(r"(?i)^\s*bearer +", "", given.bearer), "`bearer`")
    _require_maskable(given, bearer, [*headers.values(), *(given.query or {}).values()])
    secrets = Secrets(**{kind: getattr(given, kind) for kind in kinds})
    return replace(secrets, bearer=bearer, headers=headers or None)


def expiry_of(expires_at: datetime | None, now: float) -> Expiry | None:
    if expires_at is None or expires_at.timestamp() - now > EXPIRY_NOTICE_SECONDS:
        return None
    return "expiring" if expires_at.timestamp() > now else "expired"


def without_parameters(url: URL, names: Collection[str]) -> URL:
    """Remove these query parameters, and leave the others spelt as they were."""
    if not any(name in url.query for name in names):
        return url
    kept = (pair for pair in url.raw_query_string.split("&") if not URL(f"?{pair}").query.keys() & set(names))
    return URL(f"{url.with_query(None).with_fragment(None)}?{'&'.join(kept)}".removesuffix("?"), encoded=True)


def without_parameters_in(document: bytes, names: Collection[str]) -> bytes:
    """Remove these query parameters from each URL in a JSON document, such as a card, or in a header."""
    if not names:
        return document
    name = "|".join(re.escape(quote(name, safe="")) for name in names)
    ampersand, pair = r"(?:&|\\u0026)", rf'(?:{name})(?:=|\\u003[dD])(?:[^&#"\\\s]|\\/|\\u(?!0026))*'
    later_ones_removed = re.sub(f"{ampersand}{pair}".encode(), b"", document)
    return re.sub(rf"\?{pair}({ampersand})?".encode(), lambda first: b"?" if first[1] else b"", later_ones_removed)


def _require_maskable(given: Secrets, bearer: str | None, values: Collection[str]) -> None:
    """A short value, such as an API's version, may come along with a secret, but cannot be the secret."""
    secrets = [secret for secret in (bearer, given.oauth2 and given.oauth2.client_secret) if secret]
    if not (secrets or given.certificate):
        secrets = [max(values, key=len)]
    if any(len(secret) < SHORTEST_SECRET for secret in secrets):
        raise InvalidRequest(
            f"A secret needs at least {SHORTEST_SECRET} characters. A shorter one could not be masked if an agent "
            "repeated it, since it also occurs in answers by chance."
        )


def _header_value(value: str, field: str) -> str:
    value = value.strip()  # a secret from a file usually ends with a newline
    if not (value and value.isascii() and value.isprintable()):
        raise InvalidRequest(f"A value of {field} is blank, or has a character that no header can carry.")
    return value
