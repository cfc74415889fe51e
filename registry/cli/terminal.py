"""All output goes through here, so that untrusted text cannot control the terminal.

Data goes to stdout, and remarks to stderr.
"""

import os
import re
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TypeVar

import click
import msgspec

T = TypeVar("T")

JSON = "registry.json"  # the key of --json in the context's `meta`

# Characters that control a terminal or reorder text, apart from the first 32, which JSON escapes by itself.
_PAST_JSON = r"\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_INVISIBLE = r"\u061c\u200b\u200e\u200f\u2060\ufeff\U000e0000-\U000e007f"
_IN_JSON = re.compile(f"[{_PAST_JSON}]")
_IN_BLOCK = re.compile(rf"(?!\r\n)[\x00-\x08\x0b-\x1f{_PAST_JSON}]")
_IN_LINE = re.compile(rf"[\x00-\x1f{_PAST_JSON}{_INVISIBLE}]")
_BREAKS = re.compile(r"[\t\r\n]+")

_COLOURS = {
    **dict.fromkeys(["live", "passed", "added", "approved"], "green"),
    **dict.fromkeys(
        ["pending", "draining", "degraded", "unproved", "busy", "not sent", "awaiting", "blocked", "warning"], "yellow"
    ),
    **dict.fromkeys(["down", "failed", "invalid", "error", "removed"], "red"),
}


def line(text: str) -> str:
    """Return the text as one line, with each control character escaped."""
    return text if text.isprintable() else _IN_LINE.sub(_spell, _BREAKS.sub(" ", text))


def block(text: str) -> str:
    """Return the text with each control character escaped, except line breaks and tabs."""
    return _IN_BLOCK.sub(_spell, text)


def _spell(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1]


def style(text: str, **how: Any) -> str:
    """Style the text unless colours are off. `click.echo` strips styles unless it writes to a terminal."""
    return text if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" else click.style(text, **how)


def verdict(word: str) -> str:
    """Colour a status, a severity or an event's type. The word may be padded."""
    colour = _COLOURS.get(word.strip())
    return style(word, fg=colour) if colour else word


def width() -> int | None:
    """Return the terminal's width, or None if stdout is not a terminal, so that nothing need be cut or wrapped."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def moment(at: datetime) -> str:
    return at.astimezone().strftime("%Y-%m-%d %H:%M:%S")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def say(text: str) -> None:
    click.echo(line(text))


def remark(text: str) -> None:
    """Print a line for the user on stderr, apart from the command's data."""
    click.echo(line(text), err=True)


def warn_if_stale(stale: bool) -> None:
    if stale:
        remark("Warning: this may be out of date. The registry's crawler or its database is away.")


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get(JSON))


def print_json(value: Any, *, indent: int = 2) -> None:
    text = msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()
    click.echo(_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode())


def output(value: T, in_words: Callable[[T], object], *, streaming: bool = False) -> None:
    """Print a value as JSON if that was asked for, else as `in_words` does. In a stream, each value is one line."""
    if wants_json():
        print_json(value, indent=0 if streaming else 2)
    else:
        in_words(value)


@contextmanager
def progress(text: str) -> Iterator[Callable[[str], None]]:
    """Show a spinner on a terminal's stderr if the work takes a moment. Yield a function that changes its text."""
    if not sys.stderr.isatty():
        yield lambda text: None
        return

    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    spinner = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = spinner.add_task(line(text))
    start = threading.Timer(0.3, spinner.start)
    start.start()
    try:
        yield lambda text: spinner.update(task, description=line(text))
    finally:
        start.cancel()
        start.join()
        if spinner.live.is_started:
            spinner.stop()
