"""The templates' filters. Each takes plain text or data, and its output is safely escaped."""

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

# A character has different glyphs in each of these languages, and a browser picks the font by the `lang` attribute.
_SCRIPTS = (("ja", "[\u3040-\u30ff]"), ("ko", "[\uac00-\ud7af]"), ("zh", "[\u3400-\u9fff]"))
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))
_FORMATS = {"clock": "%H:%M", "day": "%b %d", "minute": "%b %d, %H:%M", "second": "%b %d, %H:%M:%S"}
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*+")(:?)')


def words(text: str, most: int | None = None) -> Markup:
    """Render a user's text with its language, isolated so that right-to-left text cannot reorder what is around it."""
    return _isolated(escape(text[: most - 1] + "…" if most and len(text) > most else text), text)


def message(text: str) -> Markup:
    """Render one of the registry's own messages, in which backticks mark code."""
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
    """Format a percentage, never rounding to 0% or 100%."""
    share = part / whole * 100 if whole else 0
    return (
        "under 0.1%" if 0 < share < 0.1 else f"{min(share, 99.9) if part < whole else share:.1f}%".replace(".0%", "%")
    )


def skill_path(id: str, namespace: str) -> str:
    """Return NAMESPACE/SKILL for a URL.

    Separators in a skill's id are ignored, so `_` replaces those that break URLs.
    """
    spelling = re.sub("[/. ]", "_", id)
    if skill_key(spelling) != skill_key(id):  # the id is all separators; their full-width forms compare equal
        spelling = id.translate(str.maketrans("/.", "／．"))
    return f"{namespace}/{quote(spelling, safe='')}"


def instant(at: datetime | float) -> str:
    """Format a time as ISO 8601, for a link or a script."""
    return _in_utc(at).isoformat().replace("+00:00", "Z")


def moment(at: datetime | float, format: Literal["clock", "day", "minute", "second"] = "second") -> Markup:
    """Render a time of day or a date, which console.js rewrites in the viewer's time zone."""
    return Markup(f'<time datetime="{instant(at)}" data-format="{format}">{_in_utc(at):{_FORMATS[format]}} UTC</time>')


def relative(at: datetime | float, now: float) -> Markup:
    ago = now - _in_utc(at).timestamp()
    said = "just now" if abs(ago) < 2 else f"{duration(ago)} ago" if ago > 0 else f"in {duration(-ago)}"
    return Markup(f'<time datetime="{instant(at)}">{said}</time>')


def pretty(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()


def plain(value: Any) -> str:
    """Format a stored value on one line."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode().strip('"')


def coloured(value: Any) -> Markup:
    """Render indented JSON, with its keys and strings highlighted."""

    def mark(found: re.Match[str]) -> str:
        return f'<span class="{"key" if found[2] else "string"}">{found[1]}</span>{found[2]}'

    source = pretty(value)
    # Leave quotes unescaped, because the pattern needs them. They are harmless outside a tag.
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
