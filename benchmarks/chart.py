"""The bar chart of the performance page."""

from collections.abc import Mapping
from html import escape

_FONT = 'font-family="sans-serif" font-size="14"'
_WIDTH, _LABELS, _BARS, _ROW = 720, 190, 450, 30


def draw_bars(title: str, values: Mapping[str, float], *, ours: str) -> str:
    height, largest = 56 + _ROW * len(values), max(values.values())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" {_FONT}>',
        f'<rect width="{_WIDTH}" height="{height}" rx="8" fill="#fff"/>',
        f'<text x="16" y="28" font-weight="bold">{escape(title)}</text>',
    ]
    for row, (name, value) in enumerate(sorted(values.items(), key=lambda item: -item[1])):
        top, length = 46 + _ROW * row, max(1, round(_BARS * value / largest))
        colour = "#1f6feb" if name == ours else "#afb8c1"
        parts += [
            f'<text x="{_LABELS - 10}" y="{top + 15}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{_LABELS}" y="{top}" width="{length}" height="20" fill="{colour}"/>',
            f'<text x="{_LABELS + length + 8}" y="{top + 15}">{float(f"{value:.3g}"):,.0f}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
