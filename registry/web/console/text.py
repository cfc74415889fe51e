"""The templates' filters. Each takes plain text or data, and what it returns is escaped."""

import html
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Literal
from urllib.parse import quote

import msgspec
from markupsafe import Markup, escape

from registry.domain.approval import spelled_identity
from registry.domain.entry import Entry
from registry.protocol.schemas import skill_key

# The same character has different shapes in each of these, and a browser picks the font by the language.
_SCRIPTS = (("ja", "[\u3040-\u30ff]"), ("ko", "[\uac00-\ud7af]"), ("zh", "[\u3400-\u9fff]"))
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))
_FORMATS = {"clock": "%H:%M", "day": "%b %d", "minute": "%b %d, %H:%M", "second": "%b %d, %H:%M:%S"}
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*+")(:?)')


def words(text: str, most: int | None = None) -> Markup:
    """Someone else's text, in its own language, and isolated so that its direction cannot reorder what is around it."""
    return _isolated(escape(text[: most - 1] + "…" if most and len(text) > most else text), text)


def message(text: str) -> Markup:
    """A sentence of the registry's, in which backticks mark code."""
    return _isolated(Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text)))), text)


def name_of(entry: Entry) -> str:
    return entry.card.name if entry.card else entry.record.url.partition("://")[2]


def count(number: int, noun: str = "") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}" if noun else f"{number:,}"


def duration(seconds: float) -> str:
    return next((f"{int(seconds // size)} {unit}" for unit, size in _UNITS if seconds >= size), "under 1 s")


def latency(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:,.1f} s"


def percent(part: int, whole: int) -> str:
    """Only none is 0%, and only all is 100%."""
    share = part / whole * 100 if whole else 0
    return (
        "under 0.1%" if 0 < share < 0.1 else f"{min(share, 99.9) if part < whole else share:.1f}%".replace(".0%", "%")
    )


def skill_path(id: str, namespace: str) -> str:
    """The end of a skill's URL. Its separators make no difference, so those that a URL would read are replaced."""
    spelling = re.sub("[/. ]", "_", id)
    if skill_key(spelling) != skill_key(id):  # it has nothing but separators, whose full-width forms compare equal
        spelling = id.translate(str.maketrans("/.", "／．"))
    return f"{namespace}/{quote(spelling, safe='')}"


def instant(at: datetime | float) -> str:
    """A time for a link or a script."""
    return _in_utc(at).isoformat().replace("+00:00", "Z")


def moment(at: datetime | float, format: Literal["clock", "day", "minute", "second"] = "second") -> Markup:
    """A time of day or a date, which console.js rewrites in the viewer's zone."""
    return Markup(f'<time datetime="{instant(at)}" data-format="{format}">{_in_utc(at):{_FORMATS[format]}} UTC</time>')


def relative(at: datetime | float, now: float) -> Markup:
    ago = now - _in_utc(at).timestamp()
    said = "just now" if abs(ago) < 2 else f"{duration(ago)} ago" if ago > 0 else f"in {duration(-ago)}"
    return Markup(f'<time datetime="{instant(at)}">{said}</time>')


def pretty(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()


def plain(value: Any) -> str:
    """A stored value on one line."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode().strip('"')


def coloured(value: Any) -> Markup:
    """Indented JSON, with its keys and strings marked."""

    def mark(found: re.Match[str]) -> str:
        return f'<span class="{"key" if found[2] else "string"}">{found[1]}</span>{found[2]}'

    source = pretty(value)
    # Quotes are left as they are, for the pattern. Between tags they are harmless.
    return _isolated(Markup(_JSON_STRING.sub(mark, html.escape(source, quote=False))), source)


def _in_utc(at: datetime | float) -> datetime:
    return at.astimezone(UTC) if isinstance(at, datetime) else datetime.fromtimestamp(at, UTC)


def _isolated(markup: Markup, text: str) -> Markup:
    language = None if text.isascii() else next((name for name, script in _SCRIPTS if re.search(script, text)), None)
    return Markup(f'<bdi lang="{language}">{markup}</bdi>' if language else f"<bdi>{markup}</bdi>")


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        words,
        message,
        name_of,
        count,
        spelled_identity,
        duration,
        latency,
        percent,
        instant,
        moment,
        relative,
        pretty,
        plain,
        coloured,
        skill_key,
        skill_path,
    )
}
