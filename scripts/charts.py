"""Bar charts as SVG, legible on a light page and on a dark one."""

import math
from dataclasses import dataclass
from html import escape

WIDTH, NAMES, LENGTH, ROW = 920, 360, 320, 20
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00"]
STYLE = (
    "text{font:12px system-ui,sans-serif;fill:#1b1f27}line{stroke:#596273}"
    "@media(prefers-color-scheme:dark){text{fill:#e8ebf1}line{stroke:#9aa3b3}}"
)


@dataclass
class Bar:
    group: str
    name: str
    value: float
    label: str


def chart(bars: list[Bar], *, is_logarithmic: bool, mark: float | None = None) -> str:
    """Bars of a group share a colour. `mark` is a value to draw a line at."""
    least, most = min(bar.value for bar in bars), max(bar.value for bar in bars)

    def length(value: float) -> float:
        if not is_logarithmic:
            return LENGTH * value / most
        return LENGTH * math.log(2 * value / least) / math.log(2 * most / least)

    groups = list(dict.fromkeys(bar.group for bar in bars))
    parts = []
    top = 0
    for index, bar in enumerate(bars):
        top = ROW * index + 8 * groups.index(bar.group)
        colour = COLOURS[groups.index(bar.group) % len(COLOURS)]
        end = length(bar.value)
        parts += [
            f'<text x="{NAMES - 8}" y="{top + 14}" text-anchor="end">{escape(bar.name)}</text>',
            f'<rect x="{NAMES}" y="{top + 3}" width="{end:.1f}" height="14" rx="2" fill="{colour}"/>',
            f'<text x="{NAMES + end + 6:.1f}" y="{top + 14}">{escape(bar.label)}</text>',
        ]
    height = top + ROW + 2
    if mark:
        x = f"{NAMES + length(mark):.1f}"
        parts.append(f'<line x1="{x}" x2="{x}" y2="{height}" stroke-dasharray="3 3"/>')
    size = f'viewBox="0 0 {WIDTH} {height}" width="{WIDTH}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size}><style>{STYLE}</style>'
    return "\n".join([head, *parts, "</svg>\n"])
