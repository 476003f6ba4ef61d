"""Trees as Newick text."""

import re
from collections.abc import Sequence


def newick_text(
    children: Sequence[Sequence[int]], lengths: Sequence[float], names: Sequence[str]
) -> str:
    """A rooted tree whose first nodes are the leaves, with these names.

    Each further node has one entry of `children`, and comes after them. `lengths` are those of the
    branch above each node.

    >>> newick_text([[0, 1]], [2, 0.5], ["a", "b's_A"])
    "(a:2,'b''s_A':0.5);"
    """
    subtrees = {node: _label(name) for node, name in enumerate(names)}
    for node, below in enumerate(children, len(names)):
        branches = [f"{subtrees.pop(child)}:{lengths[child]:.6g}" for child in below]
        subtrees[node] = f"({','.join(branches)})"
    (root,) = subtrees.values()
    return root + ";"


def _label(name: str) -> str:
    """Underscores need quotes too, or they are read as blanks."""
    if re.fullmatch(r"[A-Za-z0-9.-]+", name):
        return name
    return "'" + name.replace("'", "''") + "'"
