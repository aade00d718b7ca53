"""Draws the times of compare.py as SVG. It needs no library, so that it also works offline from a bundle."""

import math
from xml.sax.saxutils import escape

COLOURS = ["#d1495b", "#9aa5b1", "#00798c", "#edae49", "#30638e", "#6a4c93"]
LEFT, WIDTH, TOP, ROW = 180, 660, 64, 26


def text(x: float, y: float, content: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(content)}</text>'


def dot(x: float, y: float, system: int) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.0f}" r="5" fill="{COLOURS[system % len(COLOURS)]}" opacity="0.9"/>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str = "#e4e7eb") -> str:
    return f'<path d="M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}" stroke="{colour}"/>'


def draw(title: str, systems: list[str], times: dict[str, dict[str, float]]) -> str:
    """A row for each case, with the time of each system that ran it over the first's, on a log scale."""
    ratios = {
        name: {systems.index(system): time / row[systems[0]] for system, time in row.items()}
        for name, row in times.items()
    }
    powers = [math.log2(ratio) for row in ratios.values() for ratio in row.values()]
    lowest = math.floor(min(powers))
    highest = max(math.ceil(max(powers)), lowest + 1)
    bottom = TOP + ROW * len(times)

    def place(ratio: float) -> float:
        return LEFT + WIDTH * (math.log2(ratio) - lowest) / (highest - lowest)

    shapes = [text(LEFT, 20, title)]
    for system, label in enumerate(systems):
        shapes += [dot(LEFT + 5 + 120 * system, 40, system), text(LEFT + 15 + 120 * system, 44, label)]
    for power in range(lowest, highest + 1):
        x = place(2**power)
        shapes += [line(x, TOP - 8, x, bottom), text(x, bottom + 16, f"{2**power:g}", "middle")]
    for index, (name, row) in enumerate(ratios.items()):
        y = TOP + ROW * (index + 0.4)
        shapes += [line(LEFT, y, LEFT + WIDTH, y), text(LEFT - 12, y + 4, name, "end")]
        shapes += [dot(place(ratio), y, system) for system, ratio in row.items()]
    size = f'width="{LEFT + WIDTH + 30}" height="{bottom + 28}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">',
            f'<rect {size} fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
