"""Ward's merges as a picture. Its SVG is written directly, which saves starting matplotlib."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from foldlex.sequences.alphabet.indexing import SYMBOLS

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#D55E00", "#009E73", "#0072B2", "#CC79A7", "#E69F00", "#56B4E9")
GREY = "#555555"
LEFT, TOP, ZERO, BOTTOM, STEP = 80, 44, 364, 374, 28
RIGHT = LEFT + 20 * STEP
WIDTH, HEIGHT = RIGHT + 80, BOTTOM + 56


class Text(NamedTuple):
    """A label of the picture, placed in points from the top left."""

    x: float
    y: float
    text: str
    colour: str = GREY
    size: int = 12
    anchor: str = "middle"
    turn: int = 0  # Degrees anticlockwise.


class Line(NamedTuple):
    """A line of the picture through several points."""

    points: list[tuple[float, float]]
    colour: str = GREY
    width: int = 1
    dashed: bool = False


def dendrogram_parts(tables: Mapping[str, pa.Table]) -> list[Text | Line]:
    """The picture's labels and lines, from the tables `merges` and `indexing`.

    Letters are coloured by symbol, and a dashed line marks where merging stopped.
    """
    merges = tables["merges"].to_pylist()
    symbol = dict(zip(*tables["indexing"].to_pydict().values(), strict=True))
    size = len(set(symbol.values()))
    highest = merges[-1]["delta_e"] or 1.0

    def height(cost: float) -> float:
        return ZERO - (ZERO - TOP) * math.sqrt(cost / highest)

    def colour(letters: str) -> str:
        found = {symbol[letter] for letter in letters}
        return COLOURS[found.pop() % len(COLOURS)] if len(found) == 1 else GREY

    parts: list[Text | Line] = [
        Text((LEFT + RIGHT) / 2, 22, "Amino acids grouped by Ward’s method", size=15)
    ]
    top = {}  # The highest point of each group's branch.
    for position, letter in enumerate(_leaf_order(merges, symbol)):
        x = LEFT + (position + 0.5) * STEP
        top[letter] = x, float(BOTTOM)
        parts.append(Text(x, BOTTOM + 20, letter, colour(letter), size=16))
        parts.append(Text(x, BOTTOM + 40, SYMBOLS[symbol[letter]], colour(letter)))
    for merge in merges:
        (x1, y1), (x2, y2), y = top[merge["left"]], top[merge["right"]], height(merge["delta_e"])
        letters = "".join(sorted(merge["left"] + merge["right"]))
        top[letters] = (x1 + x2) / 2, y
        parts.append(Line([(x1, y1), (x1, y), (x2, y), (x2, y2)], colour(letters), 2))
    if 1 < size < len(symbol):
        y = (height(merges[-size]["delta_e"]) + height(merges[1 - size]["delta_e"])) / 2
        parts.append(Line([(LEFT, y), (RIGHT, y)], dashed=True))
        parts.append(Text(RIGHT + 4, y + 4, f"{size} symbols", anchor="start"))

    decade = 10.0 ** math.floor(math.log10(highest))
    ticks = [decade * multiple for multiple in (0, 0.1, 0.2, 0.5, 1, 2, 3, 5, 8)]
    for cost in (tick for tick in ticks if tick <= highest):
        parts.append(Line([(LEFT - 14, height(cost)), (LEFT - 9, height(cost))]))
        parts.append(Text(LEFT - 17, height(cost) + 4, f"{cost:g}", anchor="end"))
    parts.append(Line([(LEFT - 9, TOP), (LEFT - 9, ZERO)]))
    parts.append(Text(LEFT - 9, BOTTOM + 40, "symbol", anchor="end"))
    return [*parts, Text(16, (TOP + BOTTOM) / 2, "ΔE (square-root scale)", turn=90)]


def _leaf_order(merges: list[dict[str, Any]], symbol: dict[str, int]) -> str:
    """The letters from left to right: at each merge, the branch of lower symbols comes first."""
    orders = {letter: letter for letter in symbol}  # By the group's letters, sorted.
    for merge in merges:
        branches = [orders.pop(merge["left"]), orders.pop(merge["right"])]
        branches.sort(key=lambda letters: sum(symbol[x] for x in letters) / len(letters))
        order = "".join(branches)
        orders["".join(sorted(order))] = order
    return order


def dendrogram_svg(tables: Mapping[str, pa.Table]) -> str:
    """The picture of `dendrogram_parts` as the text of an SVG file."""
    elements = "\n".join(map(_element, dendrogram_parts(tables)))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}"'
        f' viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif">\n'
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>\n{elements}\n</svg>\n'
    )


def _element(part: Text | Line) -> str:
    if isinstance(part, Line):
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in part.points)
        style = f'fill="none" stroke="{part.colour}" stroke-width="{part.width}"'
        if part.dashed:
            style += ' stroke-dasharray="5 4"'
        return f'<polyline points="{points}" {style}/>'
    style = f'fill="{part.colour}" font-size="{part.size}" text-anchor="{part.anchor}"'
    if part.turn:
        style += f' transform="rotate({-part.turn} {part.x} {part.y})"'
    return f'<text x="{part.x:.1f}" y="{part.y:.1f}" {style}>{part.text}</text>'
