"""An alphabet and its tree as text for a person to read."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from foldlex.sequences.alphabet.indexing import SYMBOLS

NOTABLE_LENGTH_ACCURACY = 0.65  # Above this, the summary says that length alone tells the sets.
_POSITIONS = {
    "start": "Position matters, counted from the start.",
    "end": "Position matters, counted from the end.",
    "none": "Position is not used.",
}


def summary_text(tables: Mapping[str, pa.Table], facts: Mapping[str, Any]) -> str:
    """The symbols, the tree and their accuracy: what the command prints, and tree.txt holds."""
    nodes = {row["path"]: row for row in tables["tree"].to_pylist()}
    symbols = tables["symbols"].to_pylist()
    width = max(len("residues"), *(len(row["residues"]) for row in symbols))
    lines = [
        f"Learnt from {_counts(nodes[''])} sequences. {_POSITIONS[facts['anchor']]}",
        "",
        f"symbol  {'residues':{width}}  in positives  in negatives",
        *(
            f"{SYMBOLS[row['symbol']]:6}  {row['residues']:{width}}"
            f"  {row['in_positives']:12.0%}  {row['in_negatives']:12.0%}"
            for row in symbols
        ),
        "",
        *_branch(nodes, "", "", ""),
        "",
        "[ILV](3) is three of I, L or V in a row; x or ? is any residue; * is any stretch.",
        "",
        *_accuracies(tables["evaluation"].to_pylist(), facts),
    ]
    return "\n".join(lines)


def _counts(node: Mapping[str, Any]) -> str:
    return f"{node['positives']:,} positive and {node['negatives']:,} negative"


def _branch(nodes: Mapping[str, Any], path: str, lead: str, indent: str) -> Iterator[str]:
    node = nodes[path]
    if node["pattern"] is None:
        yield f"{lead}{node['prediction'].upper()}  ({_counts(node)})"
    else:
        yield f"{lead}Contains {node['motif']}?   {node['pattern']}"
        yield from _branch(nodes, f"{path}y", f"{indent}├─ yes: ", f"{indent}│       ")
        yield from _branch(nodes, f"{path}n", f"{indent}└─ no:  ", f"{indent}        ")


def _accuracies(rows: list[dict[str, Any]], facts: Mapping[str, Any]) -> Iterator[str]:
    chosen = next(row for row in rows if row["chosen"])
    yield f"Overlap (indexed strings that come from both sets): {chosen['overlap']:,}"
    if chosen["accuracy"] is None:
        yield "Too few proteins to hold any out, so the accuracy is not known."
        return
    yield "Held-out balanced accuracy (0.5 is chance):"
    yield f"  {chosen['tree_accuracy']:.3f}          this tree"
    for row, what in ((chosen, "these symbols"), (rows[-1], "all 20 letters")):
        yield f"  {row['accuracy']:.3f} ± {row['standard_error']:.3f}  logistic read-out of {what}"
    if facts["length_accuracy"] > NOTABLE_LENGTH_ACCURACY:
        yield (
            f"Length alone gives up to {facts['length_accuracy']:.3f}."
            " The tree may be using it; the read-out is not."
        )
