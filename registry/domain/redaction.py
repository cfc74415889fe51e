"""Removes known secrets from what an agent sends back. Pure."""

import re
from base64 import b64decode
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from html import escape

MASK = b"[redacted]"
# A shorter value, such as the `2` of a version header, also occurs by chance, and masking it would corrupt answers.
SHORTEST_SECRET = 6
_SHORTEST_TOKEN = 16  # what follows `Bearer` in prose is shorter

_LETTERS_AND_DIGITS = re.compile(r"[A-Za-z0-9]+")
_BEARER_TOKEN = rb"Bearer (?:[\w.~+/=-]|\\/){%d,%d}+(?![\w.~+/=-]|\\/)"  # the characters of RFC 6750
_STRING_OR_NUMBER = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?|(-?[0-9][-+.0-9eE]*)', re.DOTALL)


class Redactor:
    """Finds each secret as it is, and also as a URL, a JSON string or a web page would escape it."""

    def __init__(self, secrets: Iterable[str], *, oauth_token: str = "") -> None:
        """With `oauth_token`, any bearer token of about its length is masked too.

        Each process has a token of its own, and may read a stored task that quotes another's.
        """
        shortest, longest = max(len(oauth_token) * 9 // 10, _SHORTEST_TOKEN), len(oauth_token) * 11 // 10
        self._other_tokens = re.compile(_BEARER_TOKEN % (shortest, longest)) if longest >= shortest else None
        # The longest goes first, since another may be a part of it.
        longest_first = sorted({part for secret in secrets for part in _parts(secret)}, key=len, reverse=True)
        self._searches = [
            (max(_LETTERS_AND_DIGITS.findall(secret), key=len, default="").encode(), secret)
            for secret in longest_first
            if len(secret) >= SHORTEST_SECRET
        ]

    def redact(self, data: bytes) -> bytes:
        for literal, secret in self._searches:
            if literal in data:  # far quicker than compiling and running the pattern, and rarely true
                data = _pattern(secret).sub(MASK, _quote_numbers(secret, data) if secret.isdecimal() else data)
        return self._other_tokens.sub(b"Bearer " + MASK, data) if self._other_tokens else data

    def redact_pieces(self, pieces: Sequence[str]) -> list[str]:
        """Mask the secrets in a text that is cut into pieces. Each mask goes in the piece where its secret ends."""
        encoded = [piece.encode() for piece in pieces]
        for literal, secret in self._searches:
            if literal in (whole := b"".join(encoded)):
                encoded = _masked_pieces(encoded, deque(found.span() for found in _pattern(secret).finditer(whole)))
        return [piece.decode() for piece in encoded]

    def unfinished_length(self, text: str) -> int:
        """Return the length of the longest end of the text with which a secret begins."""
        longest = 0
        for _, secret in self._searches:
            end = text[1 - len(secret) :]
            while (start := end.find(secret[0])) >= 0 and not secret.startswith(end[start:]):
                end = end[start + 1 :]
            longest = max(longest, len(end) - start if start >= 0 else 0)
        return longest


def _masked_pieces(pieces: Sequence[bytes], spans: deque[tuple[int, int]]) -> list[bytes]:
    """`spans` are in order, and count from the start of the first piece."""
    masked, offset = [], 0
    for piece in pieces:
        kept, position = [], 0
        while spans and spans[0][1] <= offset + len(piece):
            start, end = spans.popleft()
            kept += [piece[position : max(start - offset, 0)], MASK]
            position = end - offset
        masked.append(b"".join([*kept, piece[position : max(spans[0][0] - offset, 0) if spans else None]]))
        offset += len(piece)
    return masked


def _quote_numbers(digits: str, data: bytes) -> bytes:
    """Turn each JSON number that holds the secret into a string, so that the JSON stays valid with a mask in it."""
    secret = _pattern(digits)
    return _STRING_OR_NUMBER.sub(lambda token: b'"%s"' % token[1] if secret.search(token[1] or b"") else token[0], data)


def _parts(secret: str) -> list[str]:
    """Return the forms in which a server may quote a secret such as `Basic dXNlcjpwYXNz`.

    Those are the whole value, what follows the scheme, and the decoded password.
    """
    scheme, _, rest = secret.partition(" ")
    parts = [secret, rest.strip()]
    if scheme.lower() == "basic":
        with suppress(ValueError):
            parts.append(b64decode(rest).decode().partition(":")[2])
    return parts


def _pattern(secret: str) -> re.Pattern[bytes]:
    pattern = "".join(map(_spellings, secret))
    if secret.isdecimal():  # such as an account's number, which longer numbers hold by chance
        pattern = rf"(?:(?<![0-9])|(?<=%[0-9A-Fa-f]{{2}})|(?<=\\u[0-9A-Fa-f]{{4}})){pattern}(?![0-9])"
    return re.compile(pattern.encode())


def _spellings(character: str) -> str:
    """Return a pattern for one character, plain or escaped.

    Encoders leave letters and digits alone, and may escape any other character, even twice.
    """
    if character.isascii() and character.isalnum():
        return character
    utf16 = character.encode("utf-16-be").hex(" ", 2).split()
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in character.encode()),
        "".join(rf"\\{{1,2}}u{unit}" for unit in utf16),
        f"&#(?:{ord(character)}|x{ord(character):x});",
        *([escape(character)] if character in '<>&"' else []),
        *([r"\+"] if character == " " else []),
    ]
    backslashes = r"\\{0,3}" if character in "\\\"'/" else ""
    return f"(?:(?i:{'|'.join(escapes)})|{backslashes}{re.escape(character)})"
