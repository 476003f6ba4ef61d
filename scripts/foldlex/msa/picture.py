"""A picture of a multiple alignment, beside its tree and above each column's measures.

It is written as SVG directly: a plotting library takes seconds over so many letters.
"""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.types import Floats, Mask, Rows
from foldlex.msa.tree import Tree

GAP = ord("-")
# Each kind of amino acid has its letters and a colour, in the manner of Clustal X.
KINDS = {
    "hydrophobic": ("AILMFWV", "#9dbff2"),
    "positive": ("KR", "#f49a8f"),
    "negative": ("DE", "#d7a3de"),
    "polar": ("NQST", "#9bd9a5"),
    "aromatic": ("HY", "#86d3d6"),
    "cysteine": ("C", "#f7c1d4"),
    "glycine": ("G", "#f5bd82"),
    "proline": ("P", "#e6de72"),
}
PLAIN, MASKED, INK, FAINT, BARS = "#e4e7eb", "#f6f2e8", "#222", "#8a919b", "#5b7299"
MIN_SHARE = 0.5  # A residue is coloured if this share of its column is of its kind.

MAX_NAMED = 150  # More members are drawn as thin rows, without their names.
MAX_LETTERS = 30_000  # Members times columns; a larger alignment is one strip, without letters.
MIN_OCCUPANCY = 0.1  # That strip leaves out the columns that fewer members fill.
MAX_NAME = 40  # Characters.

# In pixels.
MARGIN, TREE_WIDTH, TRACK_HEIGHT, RULER_HEIGHT, STRIP_SIZE = 14, 150, 26, 18, 900
LETTER_WIDTH, LINE_HEIGHT, CHARACTER_WIDTH = 9, 13, 6.7
BLOCK_COLUMNS = 100


class Grid(NamedTuple):
    """Where a block of cells lies."""

    left: float
    top: float
    cell_width: float
    cell_height: float


def draw_alignment(
    ids: Sequence[str],
    letters: NDArray[np.uint8],
    masked: Mask,
    tree: Tree,
    tracks: Mapping[str, Floats],
) -> str:
    """`letters` and `masked` are (members, columns), in the order of the tree's leaves.

    Each of `tracks` has a value from 0 to 1, or NaN, for each column.
    """
    count, width = letters.shape
    is_named = count <= MAX_NAMED
    has_letters = is_named and letters.size <= MAX_LETTERS
    names = list(map(_shown, ids)) if is_named else []
    left = MARGIN + TREE_WIDTH + 12 + CHARACTER_WIDTH * max(map(len, [*names, *tracks]))
    cell_height = LINE_HEIGHT if is_named else max(STRIP_SIZE / count, 0.5)
    if has_letters:
        blocks = np.split(np.arange(width), range(BLOCK_COLUMNS, width, BLOCK_COLUMNS))
        cell_width: float = LETTER_WIDTH
    else:
        filled = (letters != GAP).sum(axis=0)
        blocks = [np.flatnonzero(filled >= min(MIN_OCCUPANCY * count, filled.max()))]
        cell_width = STRIP_SIZE / len(blocks[0])

    grid = Grid(left, MARGIN + RULER_HEIGHT, cell_width, cell_height)
    parts = list(_tree(tree, grid, MARGIN + TREE_WIDTH if is_named else left - 6))
    for block in blocks:
        parts += _ruler(block, grid)
        parts += _cells(_colours(letters[:, block], masked[:, block]), grid)
        if has_letters:
            parts += _letters(letters[:, block], masked[:, block], grid)
        for row, name in enumerate(names):
            parts.append(_text(MARGIN + TREE_WIDTH + 4, grid.top + (row + 0.8) * LINE_HEIGHT, name))
        bottom = grid.top + count * cell_height
        for title, values in tracks.items():
            bottom += TRACK_HEIGHT + 5
            parts += _track(title, values[block], grid._replace(top=bottom))
        grid = grid._replace(top=bottom + MARGIN + RULER_HEIGHT)

    hidden = width - sum(map(len, blocks))
    parts += _legend(grid.top - 6, bool(masked.any()), hidden)
    size = max(left + len(blocks[0]) * cell_width + 2 * MARGIN, 940), grid.top + 2 * MARGIN
    head = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}" height="{1:.0f}"'
        ' viewBox="0 0 {0:.0f} {1:.0f}" font-size="11"'
        ' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">'
    ).format(*size)
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])


def _shown(id_: str) -> str:
    """Without the characters that XML forbids, and without its middle if it is long."""
    name = "".join(each if each.isprintable() else "?" for each in id_)
    half = MAX_NAME // 2
    return name if len(name) <= MAX_NAME else f"{name[: half - 1]}…{name[-half:]}"


def _text(x: float, y: float, text: str, colour: str = INK, anchor: str = "start") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(text)}</text>'


def _colours(letters: NDArray[np.uint8], masked: Mask) -> dict[str, Mask]:
    """The cells of each colour."""
    plain = (letters != GAP) & ~masked
    needed = np.maximum(MIN_SHARE * plain.sum(axis=0), 2)
    colours = {MASKED: masked}
    for members, colour in KINDS.values():
        of_kind = np.isin(letters, list(members.encode())) & ~masked
        colours[colour] = of_kind & (of_kind.sum(axis=0) >= needed)
        plain &= ~colours[colour]
    return colours | {PLAIN: plain}


def _cells(colours: Mapping[str, Mask], grid: Grid) -> Iterator[str]:
    """One path for each colour, with a stroke down each run of its cells."""
    scale = (
        f"translate({grid.left:.1f} {grid.top:.1f}) scale({grid.cell_width:g} {grid.cell_height:g})"
    )
    yield f'<g transform="{scale} translate(.5 0)" fill="none" shape-rendering="crispEdges">'
    for colour, cells in colours.items():
        edges = np.argwhere(np.diff(cells.T, prepend=False, append=False)).reshape(-1, 4)
        if path := "".join(f"M{x} {top}V{bottom}" for x, top, _, bottom in edges.tolist()):
            yield f'<path stroke="{colour}" d="{path}"/>'
    yield "</g>"


def _letters(letters: NDArray[np.uint8], masked: Mask, grid: Grid) -> Iterator[str]:
    """Masked residues are in small letters."""
    places = " ".join(
        f"{grid.left + 1.2 + n * grid.cell_width:.1f}" for n in range(letters.shape[1])
    )
    for row, (capitals, is_masked) in enumerate(zip(letters, masked, strict=True)):
        small = np.frombuffer(capitals.tobytes().lower(), np.uint8)
        text = escape(np.where(is_masked, small, capitals).tobytes().decode())
        y = grid.top + (row + 0.8) * grid.cell_height
        yield f'<text x="{places}" y="{y:.1f}" fill="{INK}">{text}</text>'


def _ruler(columns: Rows, grid: Grid) -> Iterator[str]:
    """The numbers of some columns, counted from 1."""
    step = 10 * int(np.ceil(5 / grid.cell_width))
    for place in range(step - 1, len(columns), step):
        x = grid.left + (place + 0.5) * grid.cell_width
        yield _text(x, grid.top - 6, str(columns[place] + 1), FAINT, "middle")
        yield f'<path d="M{x:.1f} {grid.top:.1f}v-4" stroke="{FAINT}"/>'


def _track(title: str, values: Floats, grid: Grid) -> Iterator[str]:
    """Bars that stand on the top of `grid`, under a line at the height of 1."""
    heights = np.nan_to_num(values) * TRACK_HEIGHT
    outline = "".join(f"V{grid.top - height:.1f}h{grid.cell_width:g}" for height in heights)
    yield f'<path d="M{grid.left:.1f} {grid.top:.1f}{outline}V{grid.top:.1f}z" fill="{BARS}"/>'
    line = f"M{grid.left:.1f} {grid.top - TRACK_HEIGHT:.1f}h{len(values) * grid.cell_width:.1f}"
    yield f'<path d="{line}" stroke="{FAINT}" stroke-width=".4"/>'
    yield _text(grid.left - 6, grid.top - TRACK_HEIGHT / 3, title, FAINT, "end")


def _tree(tree: Tree, grid: Grid, right: float) -> Iterator[str]:
    """With the root at the left margin, and a bar for the scale below."""
    leaves = len(tree.children) + 1
    depths = np.zeros(len(tree.lengths))
    for node, children in reversed(list(enumerate(tree.children, leaves))):
        depths[children] = depths[node] + np.take(tree.lengths, children)
    scale = (right - MARGIN) / (depths.max() or 1)
    x = MARGIN + depths * scale
    y = [grid.top + (leaf + 0.5) * grid.cell_height for leaf in range(leaves)]
    forks = []
    for node, (a, b) in enumerate(tree.children, leaves):
        y.append((y[a] + y[b]) / 2)
        forks.append(f"M{x[a]:.1f} {y[a]:.1f}H{x[node]:.1f}V{y[b]:.1f}H{x[b]:.1f}")
    thickness = min(1, grid.cell_height / 2)
    yield f'<path d="{"".join(forks)}" fill="none" stroke="{INK}" stroke-width="{thickness:.2f}"/>'
    if leaves <= MAX_NAMED:
        leads = "".join(f"M{x[leaf]:.1f} {y[leaf]:.1f}H{right:.1f}" for leaf in range(leaves))
        yield f'<path d="{leads}" stroke="{FAINT}" stroke-dasharray="1 2" stroke-width=".6"/>'
    if depths.any():
        unit, below = float(f"{depths.max() / 3:.1g}"), grid.top + leaves * grid.cell_height + 14
        yield f'<path d="M{MARGIN} {below:.1f}h{unit * scale:.1f}" stroke="{INK}"/>'
        yield _text(MARGIN, below + LINE_HEIGHT, f"{unit:g}", FAINT)


def _legend(y: float, has_masked: bool, hidden_columns: int) -> Iterator[str]:
    entries = {name: colour for name, (_, colour) in KINDS.items()} | {"variable": PLAIN}
    x: float = MARGIN
    for name, colour in (entries | {"masked": MASKED} if has_masked else entries).items():
        yield f'<rect x="{x:.1f}" y="{y - 10:.1f}" width="12" height="12" fill="{colour}"/>'
        yield _text(x + 16, y, name)
        x += 32 + CHARACTER_WIDTH * len(name)
    if hidden_columns:
        note = f"Not shown: {hidden_columns:,} columns that are over {1 - MIN_OCCUPANCY:.0%} gaps."
        yield _text(MARGIN, y + 1.5 * LINE_HEIGHT, note, FAINT)
