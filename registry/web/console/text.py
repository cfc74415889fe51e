"""The templates' filters. Each takes plain text or data, and what it returns is escaped."""

import html
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import msgspec
from markupsafe import Markup, escape

# The same character has different shapes in each of these, and a browser picks the font by the language.
_SCRIPTS = (("ja", "[\u3040-\u30ff]"), ("ko", "[\uac00-\ud7af]"), ("zh", "[\u3400-\u9fff]"))
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*+")(:?)')


def words(text: str, most: int | None = None) -> Markup:
    """Someone else's text, in its own language, and isolated so that its direction cannot reorder what is around it."""
    return _isolated(escape(text[: most - 1] + "…" if most and len(text) > most else text), text)


def message(text: str) -> Markup:
    """A sentence of the registry's, in which backticks mark code."""
    return _isolated(Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text)))), text)


def count(number: int, noun: str = "") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}" if noun else f"{number:,}"


def duration(seconds: float) -> str:
    return next((f"{int(seconds // size)} {unit}" for unit, size in _UNITS if seconds >= size), "under 1 s")


def moment(at: datetime | float) -> str:
    return (
        f"{at.astimezone(UTC) if isinstance(at, datetime) else datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC"
    )


def relative(at: datetime, now: float) -> Markup:
    ago = now - at.timestamp()
    said = "just now" if abs(ago) < 2 else f"{duration(ago)} ago" if ago > 0 else f"in {duration(-ago)}"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(at.isoformat(), moment(at), said)


def pretty(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()


def coloured(value: Any) -> Markup:
    """Indented JSON, with its keys and strings marked."""

    def mark(found: re.Match[str]) -> str:
        return f'<span class="{"key" if found[2] else "string"}">{found[1]}</span>{found[2]}'

    source = pretty(value)
    # Quotes are left as they are, for the pattern. Between tags they are harmless.
    return _isolated(Markup(_JSON_STRING.sub(mark, html.escape(source, quote=False))), source)


def _isolated(markup: Markup, text: str) -> Markup:
    language = None if text.isascii() else next((name for name, script in _SCRIPTS if re.search(script, text)), None)
    return Markup(f'<bdi lang="{language}">{markup}</bdi>' if language else f"<bdi>{markup}</bdi>")


FILTERS: dict[str, Callable[..., Any]] = {
    it.__name__: it for it in (words, message, count, duration, moment, relative, pretty, coloured)
}
