"""Draws speeds as bars on a logarithmic axis, so that a loss looks as large as a like gain."""

import math
from html import escape

WIDTH, LEFT, RIGHT, TOP, BOTTOM, ROW = 760, 290, 50, 44, 30, 22
GAIN, LOSS, GRID, INK = "#2b7bba", "#d1495b", "#dddddd", "#222222"


def _text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" fill="{INK}">{escape(words)}</text>'


def chart(title: str, speeds: dict[str, float]) -> str:
    lowest = math.floor(math.log2(min(1.0, *speeds.values())))
    highest = math.ceil(math.log2(max(2.0, *speeds.values())))
    end = TOP + ROW * len(speeds)

    def position(speed: float) -> float:
        return LEFT + (math.log2(speed) - lowest) / (highest - lowest) * (WIDTH - LEFT - RIGHT)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{end + BOTTOM}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(WIDTH / 2, 24, title, "middle"),
    ]
    for tick in (2.0**power for power in range(lowest, highest + 1)):
        x, colour = position(tick), INK if tick == 1 else GRID
        parts.append(f'<path d="M{x:.1f} {TOP}V{end}" stroke="{colour}"/>')
        parts.append(_text(x, end + 18, f"{tick:g}x", "middle"))
    for row, (name, speed) in enumerate(speeds.items()):
        start, stop = sorted((position(1), position(speed)))
        y = TOP + ROW * row
        parts += [
            _text(LEFT - 10, y + 15, name, "end"),
            f'<rect x="{start:.1f}" y="{y + 3}" width="{stop - start:.1f}" height="{ROW - 6}" '
            f'fill="{GAIN if speed >= 1 else LOSS}"/>',
            _text(stop + 5, y + 15, f"{speed:.2f}x", "start"),
        ]
    return "\n".join([*parts, "</svg>\n"])
