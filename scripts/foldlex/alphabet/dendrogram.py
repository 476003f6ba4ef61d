"""Ward's merges as a picture. SVG is written directly: it is 20 letters and 19 brackets."""

import math
from collections.abc import Mapping

import pyarrow as pa

from foldlex.alphabet.indexing import SYMBOLS

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#D55E00", "#009E73", "#0072B2", "#CC79A7", "#E69F00", "#56B4E9")
GREY = "#555555"
LEFT, TOP, ZERO, BOTTOM, STEP = 80, 44, 364, 374, 28
RIGHT = LEFT + 20 * STEP


def dendrogram_svg(tables: Mapping[str, pa.Table]) -> str:
    """Letters are coloured by symbol, and a dashed line marks where merging stopped."""
    merges = tables["merges"].to_pylist()
    symbol = dict(zip(*tables["indexing"].to_pydict().values(), strict=True))
    size = len(set(symbol.values()))
    highest = merges[-1]["delta_e"] or 1.0

    def height(cost: float) -> float:
        return ZERO - (ZERO - TOP) * math.sqrt(cost / highest)

    def colour(letters: str) -> str:
        found = {symbol[letter] for letter in letters}
        return COLOURS[found.pop() % len(COLOURS)] if len(found) == 1 else GREY

    leaves = {letter: letter for letter in symbol}
    for merge in merges:
        pair = leaves.pop(merge["left"]), leaves.pop(merge["right"])
        joined = "".join(
            sorted(pair, key=lambda part: sum(map(symbol.__getitem__, part)) / len(part))
        )
        leaves["".join(sorted(joined))] = joined

    parts = [_text((LEFT + RIGHT) / 2, 22, "Amino acids grouped by Ward’s method", size=15)]
    top = {}
    for place, letter in enumerate(joined):
        top[letter] = x, _ = LEFT + (place + 0.5) * STEP, float(BOTTOM)
        parts.append(_text(x, BOTTOM + 20, letter, colour(letter), size=16))
        parts.append(_text(x, BOTTOM + 40, SYMBOLS[symbol[letter]], colour(letter)))
    for merge in merges:
        (x1, y1), (x2, y2), y = top[merge["left"]], top[merge["right"]], height(merge["delta_e"])
        letters = "".join(sorted(merge["left"] + merge["right"]))
        top[letters] = (x1 + x2) / 2, y
        parts.append(_line(f"M{x1:.1f} {y1:.1f}V{y:.1f}H{x2:.1f}V{y2:.1f}", colour(letters), 2))
    if 1 < size < len(symbol):
        y = (height(merges[-size]["delta_e"]) + height(merges[1 - size]["delta_e"])) / 2
        parts.append(_line(f"M{LEFT} {y:.1f}H{RIGHT}", GREY, 1, dashes="5 4"))
        parts.append(_text(RIGHT + 4, y + 4, f"{size} symbols", anchor="start"))

    decade = 10.0 ** math.floor(math.log10(highest))
    for cost in (
        decade * tick for tick in (0, 0.1, 0.2, 0.5, 1, 2, 3, 5, 8) if decade * tick <= highest
    ):
        parts.append(_line(f"M{LEFT - 14} {height(cost):.1f}h5", GREY, 1))
        parts.append(_text(LEFT - 17, height(cost) + 4, f"{cost:g}", anchor="end"))
    parts.append(_line(f"M{LEFT - 9} {TOP}V{ZERO}", GREY, 1))
    parts.append(_text(LEFT - 9, BOTTOM + 40, "symbol", anchor="end"))
    label = _text(-(TOP + BOTTOM) / 2, 16, "ΔE (square-root scale)")
    parts.append(f'<g transform="rotate(-90)">{label}</g>')
    width, depth = RIGHT + 80, BOTTOM + 56
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{depth}"'
        f' viewBox="0 0 {width} {depth}" font-family="sans-serif">\n'
        f'<rect width="{width}" height="{depth}" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def _text(
    x: float, y: float, text: str, colour: str = GREY, size: int = 12, anchor: str = "middle"
) -> str:
    style = f'fill="{colour}" font-size="{size}" text-anchor="{anchor}"'
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{text}</text>'


def _line(path: str, colour: str, width: int, dashes: str = "none") -> str:
    style = f'fill="none" stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}"'
    return f'<path d="{path}" {style}/>'
