"""Removes known secrets from what an agent sends back. Pure."""

import re
from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress
from html import escape

MASK = b"[redacted]"
# A shorter value, such as the `2` of a version header, also occurs by chance, and masking it would corrupt answers.
SHORTEST_SECRET = 6

_LETTERS_AND_DIGITS = re.compile(r"[A-Za-z0-9]+")


class Redactor:
    """Finds each secret as it is, and also as a URL, a JSON string or a web page would escape it."""

    def __init__(self, secrets: Iterable[str]) -> None:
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
                data = _pattern(secret).sub(MASK, data)
        return data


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
    return re.compile("".join(map(_spellings, secret)).encode())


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
