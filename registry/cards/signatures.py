"""Whether a card's JWS was made with a key of the card's own origin, or of a trusted one."""

import asyncio
import base64
import json
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from registry.calling.a2a.reading import JsonObject
from registry.cards.model import Card
from registry.cards.parse import parse_document
from registry.cards.payloads import Payload, payloads, without_empty
from registry.cards.urls import split_url
from registry.protocol.schemas import Problem, Signature
from registry.settings import Settings

MAX_SIGNATURES = 4
MAX_FETCHES = 4
MAX_KEYS = 4  # tried for one signature from one key set

FetchKeys = Callable[[str], Awaitable[bytes | None]]

# `none` and HMAC are refused: whoever can verify an HMAC can also forge it.
_ALGORITHMS = ("ES256", "ES384", "ES512", "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "EdDSA", "Ed25519")

# Why a signature is not valid, in the order in which the reasons are reported.
_FAULTS: dict[str, tuple[Signature, str]] = {
    "signature_incomplete": (
        "invalid",
        "The signature leaves out fields that callers would rely on, such as another version's names for an endpoint "
        "or a scheme. Remove those fields, or sign the card exactly as it is published.",
    ),
    "signature_mismatch": (
        "invalid",
        "The signature does not match the card and the published key. Sign the card again after each change.",
    ),
    "signature_malformed": (
        "invalid",
        "A signature is not a JWS. Give each a base64url `protected` header with `alg` and `kid`, and a `signature`.",
    ),
    "signature_key_untrusted": (
        "unverifiable",
        "The signature points at or embeds a key from outside the card's origin, which proves nothing. Publish the "
        "key at the card's origin in /.well-known/jwks.json, or add the key's origin with --trusted-key-origin.",
    ),
    "signature_key_unavailable": (
        "unverifiable",
        "No usable key with the signature's `kid` could be fetched. Publish the public key in the key set that `jku` "
        "names, or at the card's origin in /.well-known/jwks.json.",
    ),
    "signature_algorithm": (
        "unverifiable",
        "The signature uses an algorithm or a `crit` header that is not accepted. Sign with ES256, RS256 or EdDSA.",
    ),
}


class _Jws(NamedTuple):
    protected: str
    header: JsonObject
    signature: bytes


async def verify_signature(
    data: bytes, *, card_url: str, trusted_origins: Sequence[str], fetch: FetchKeys
) -> tuple[Signature, tuple[Problem, ...]]:
    """Verify a card's signatures. One valid signature is enough, and any problem is only a warning."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        return "none", ()
    entries = document.pop("signatures", None) if isinstance(document, dict) else None
    if not entries:
        return "none", ()

    verifier = _Verifier(document, [card_url, *trusted_origins], fetch)
    faults = set()
    for entry in entries[:MAX_SIGNATURES] if isinstance(entries, list) else [entries]:
        if not (fault := await verifier.fault_in(entry)):
            return "valid", ()
        faults.add(fault)
    code = next(code for code in _FAULTS if code in faults)
    verdict, message = _FAULTS[code]
    return verdict, (Problem("warning", code, "signatures", message),)


def same_but_for_signatures(one: bytes, other: bytes) -> bool:
    """Whether two valid cards hold the same JSON, whatever their signatures, layout and order of keys."""
    documents = map(json.loads, (one, other))
    return len({json.dumps(it | {"signatures": bool(it.get("signatures"))}, sort_keys=True) for it in documents}) == 1


class _Verifier:
    def __init__(self, document: JsonObject, origins: Sequence[str], fetch: FetchKeys) -> None:
        self._document, self._fetch = document, fetch
        self._origins = [url for url in map(split_url, origins) if url and url.scheme and url.host]
        self._key_sets: dict[str, list[JsonObject]] = {}
        self._payloads: list[Payload] | None = None

    async def fault_in(self, entry: Any) -> str | None:
        jws = _read_jws(entry)
        if jws is None:
            return "signature_malformed"
        if jws.header["alg"] not in _ALGORITHMS or "crit" in jws.header:
            return "signature_algorithm"

        jku = split_url(jws.header["jku"]) if isinstance(jws.header.get("jku"), str) else None
        if jku and any(jku.origin == url.origin for url in self._origins):
            sources, foreign = [str(jku)], False
        else:
            sources = [str(url._replace(rest="/.well-known/jwks.json")) for url in self._origins]
            foreign = not jws.header.keys().isdisjoint(("jku", "jwk", "x5u", "x5c"))

        faults = []
        for source in sources:
            keys = [key for key in await self._key_set(source) if jws.header.get("kid") in (None, key.get("kid"))]
            if keys:
                # Canonical JSON is made in pure Python, which for a large card would stall every other check.
                faults.append(await asyncio.to_thread(self._fault_with, jws, keys[:MAX_KEYS]))
                if faults[-1] in (None, "signature_incomplete"):
                    return faults[-1]
        if foreign:
            return "signature_key_untrusted"
        return "signature_mismatch" if "signature_mismatch" in faults else "signature_key_unavailable"

    async def _key_set(self, url: str) -> list[JsonObject]:
        if url not in self._key_sets and len(self._key_sets) < MAX_FETCHES:
            self._key_sets[url] = []
            body = await self._fetch(url)
            with suppress(ValueError, TypeError, KeyError, RecursionError):
                self._key_sets[url] = [key for key in json.loads(body or b"")["keys"] if isinstance(key, dict)]
        return self._key_sets.get(url, [])

    def _fault_with(self, jws: _Jws, keys: list[JsonObject]) -> str | None:
        checks = [check for key in keys if (check := _check_with(key, jws))]
        if not checks:
            return "signature_key_unavailable"
        if self._payloads is None:
            self._payloads = list(payloads(self._document))
        matching = [payload for payload in self._payloads if any(check(payload.signed) for check in checks)]
        if not matching:
            return "signature_mismatch"
        return None if any(_covers(payload, self._document) for payload in matching) else "signature_incomplete"


def _read_jws(entry: Any) -> _Jws | None:
    from joserfc.util import urlsafe_b64decode

    try:
        header = json.loads(urlsafe_b64decode(entry["protected"].encode("ascii")))
        signature = urlsafe_b64decode(entry["signature"].encode("ascii"))
        return _Jws(entry["protected"], header, signature) if isinstance(header["alg"], str) else None
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None


def _check_with(jwk: JsonObject, jws: _Jws) -> Callable[[bytes], bool] | None:
    """Return a function that tests whether this key signed a payload, or None if the key does not suit the JWS."""
    from joserfc.errors import JoseError
    from joserfc.jwk import import_key
    from joserfc.jws import JWSRegistry

    # Anyone can sign with a private key that was published, or break a short RSA key. 342 characters hold 2,048 bits.
    if "d" in jwk or (jwk.get("kty") == "RSA" and len(str(jwk.get("n"))) < 342):
        return None
    algorithm = JWSRegistry.algorithms[jws.header["alg"]]
    try:
        if jwk.get("kty") != algorithm.key_type:
            return None
        key = import_key(jwk)
        algorithm.check_key(key)
        key.check_key_op("verify")
    except (JoseError, ValueError, TypeError, KeyError):
        return None

    def check(payload: bytes) -> bool:
        signed = jws.protected.encode() + b"." + base64.urlsafe_b64encode(payload).rstrip(b"=")
        try:
            return algorithm.verify(signed, jws.signature, key)
        except (JoseError, ValueError):
            return False

    return check


def _covers(payload: Payload, document: JsonObject) -> bool:
    """Whether the signed payload parses to the same card. Our parser reads field spellings that a signer ignores."""
    unlimited = Settings(max_skills=sys.maxsize, max_card_bytes=sys.maxsize, max_url_length=sys.maxsize)
    card = parse_document(_without_js_schemes(document), unlimited).card
    if card is None or card != parse_document(_without_js_schemes(payload.seen), unlimited).card:
        return False
    if not payload.drops_empty:
        return True
    # An attacker could add an empty value without breaking the signature, and we would repair and use an empty
    # interface.
    stripped = parse_document(without_empty(payload.seen), unlimited).card
    return stripped is not None and _routing(stripped) == _routing(card)


def _without_js_schemes(document: JsonObject) -> JsonObject:
    """Drop the schemes that the JavaScript SDK leaves unsigned, if they name no URL to which a secret is sent."""
    harmless = ("apiKeySecurityScheme", "httpAuthSecurityScheme", "mtlsSecurityScheme")
    schemes = document.get("securitySchemes")
    if not isinstance(schemes, dict):
        return document
    kept = dict(schemes)
    for name, scheme in schemes.items():
        match scheme:
            case {"scheme": {"$case": kind, "value": _}} if kind in harmless:
                del kept[name]
    return document | {"securitySchemes": kept}


def _routing(card: Card) -> Card:
    return replace(
        card, skills=tuple(replace(s, examples=()) for s in card.skills), extensions=(), skill_security=(), extra={}
    )
