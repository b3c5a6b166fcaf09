"""The scoreboard's ratios on a logarithmic axis, as a small SVG."""

import re
from collections.abc import Iterator, Mapping
from math import ceil, floor, log10

from ..cells import is_miss, times

WIDTH, LEFT, RIGHT, TOP, STEP = 720, 140, 70, 46, 17
MET, MISSED, INK, GRID = "#2a6fb0", "#d1491f", "#222", "#ddd"


def _ratio(cell: str) -> float | None:
    found = re.fullmatch(r"[*> ]*(\d[\d,.e+-]*)×\**", cell)
    return float(found[1].replace(",", "")) if found else None


def _text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK) -> str:
    return f'<text x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def _stroke(x1: float, y1: float, x2: float, y2: float, colour: str, width: int = 1) -> str:
    return f'<path d="M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}" stroke="{colour}" stroke-width="{width}"/>'


def _shapes(lines: Mapping[str, Mapping[str, str]], height: int) -> Iterator[str]:
    powers = [log10(value) for cells in lines.values() for key in ("ratio", "bar") if (value := _ratio(cells[key]))]
    low, high = floor(min(-1, *powers)), ceil(max(1, *powers))

    def place(ratio: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * (log10(ratio) - low) / (high - low)

    yield f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>'
    legend = "The fastest peer's time over ours. Left of 1× is a loss. A tick marks the bar, and red misses it."
    yield _text(WIDTH / 2, 12, legend, "middle")
    for power in range(low, high + 1):
        yield _stroke(place(10**power), TOP - 8, place(10**power), height - 6, GRID if power else INK)
        yield _text(place(10**power), TOP - 16, times(10**power), "middle")
    for index, (name, cells) in enumerate(lines.items()):
        y, ratio, bar = TOP + 4 + STEP * index, _ratio(cells["ratio"]), place(_ratio(cells["bar"]))
        colour = MISSED if is_miss(cells["ratio"]) else MET
        yield _text(LEFT - 8, y, name, "end")
        if ratio:
            yield _stroke(place(1), y, place(ratio), y, colour, 9)
        yield _stroke(bar, y - 7, bar, y + 7, INK, 2)
        yield _text(WIDTH - 8, y, times(ratio) if ratio else "no ratio", "end", colour)


def chart(lines: Mapping[str, Mapping[str, str]]) -> str:
    """From the lines of the scoreboard's table."""
    height = TOP + STEP * len(lines) + 6
    frame = f'xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif"'
    return "\n".join([f'<svg {frame} font-size="12">', *_shapes(lines, height), "</svg>\n"])
