"""Aligned text. Rich measures the characters; its own tables would take many seconds over a large fleet."""

import textwrap
from collections.abc import Collection, Mapping, Sequence

import click
from rich.cells import cell_len, chop_cells, set_cell_size

from registry.cli import terminal
from registry.cli.terminal import line, style, verdict

Cell = str | int | None

_GAP = "  "
_NARROWEST = 8
_WIDEST = 120  # one endless name must not pad every other row


def print_table(
    rows: Sequence[Mapping[str, Cell]], *, cut: Collection[str] = (), note: str | None = None, err: bool = False
) -> None:
    """Print rows under their keys, leaving out a column that is None throughout.

    On a terminal, the columns in `cut` are shortened so that a row fits, and the column `note` goes under its row.
    """
    room = terminal.width()
    below = note if room else None
    headers = [key for key in (rows[0] if rows else ()) if key != below and any(row[key] is not None for row in rows)]
    columns = {header: [header, *(_text(row[header]) for row in rows)] for header in headers}
    widths = {header: min(max(map(_measure, cells)), _WIDEST) for header, cells in columns.items()}
    shrinking = [header for header in headers if header in cut] if room else []
    while room and shrinking and sum(widths.values()) + len(_GAP) * (len(headers) - 1) > room:
        widest = max(shrinking, key=widths.__getitem__)
        if widths[widest] <= _NARROWEST:
            break
        widths[widest] -= 1

    for header, cells in columns.items():
        right = isinstance(rows[0][header], int)
        cells[:] = [_fit(cell, widths[header], right=right, cut=header in shrinking) for cell in cells]
        if room and header == "STATUS":
            cells[:] = map(verdict, cells)
    lines = [_GAP.join(cells).rstrip() for cells in zip(*columns.values(), strict=True)]
    if room and below:
        for number, row in enumerate(rows, 1):
            lines[number] += "".join(f"\n  {style(part, dim=True)}" for part in wrap(_text(row[below]), indent=2))
    if lines:
        click.echo("\n".join([style(lines[0], bold=True), *lines[1:]]), err=err)


def print_fields(fields: Mapping[str, Cell]) -> None:
    """Print each value that is set beside its name."""
    indent = max(map(len, fields)) + len(_GAP)
    for name, value in fields.items():
        if text := f"\n{' ' * indent}".join(wrap(_text(value), indent=indent)):
            click.echo(style(name.ljust(indent), dim=True) + text)


def wrap(text: str, *, indent: int) -> list[str]:
    """Wrap the text for the terminal, given that each line starts at `indent`. In a pipe it stays one line."""
    if not (columns := terminal.width()):
        return [text] if text else []
    room = max(columns - indent, 20)
    lines = textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False)
    # A URL stays whole, so that it can be copied. Chinese has no spaces to break at.
    return [part for whole in lines for part in ([whole] if whole.isascii() else chop_cells(whole, room))]


def _text(cell: Cell) -> str:
    return "" if cell is None else line(str(cell))


def _measure(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _fit(text: str, width: int, *, right: bool, cut: bool) -> str:
    if cut and _measure(text) > width:
        text = _shorten(text, width)
    padding = " " * (width - _measure(text))
    return padding + text if right else text + padding


def _shorten(text: str, width: int) -> str:
    if not (text.isascii() and text.startswith(("http://", "https://"))):
        return set_cell_size(text, width - 1) + "…"
    # URLs start alike, so drop the scheme and then cut from the middle.
    rest, head = text.partition("://")[2], width // 3
    return rest if len(rest) <= width else f"{rest[:head]}…{rest[head + 1 - width :]}"
