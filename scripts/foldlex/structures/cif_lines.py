"""Drop the rows of an mmCIF file's atom table that cannot be Cα atoms, before it is parsed."""

import re

import numpy as np

from foldlex.structures.pdb_lines import ATOM, HETATM, NEWLINE

ATOM_TABLE_HEADER = re.compile(rb"\n_atom_site\.group_PDB\s*(?:\n_atom_site\.\w+[ \r]*)+(?=\n)")
AFTER_A_TABLE = re.compile(rb"(?:\s|#[^\n]*+)*+(?:_|loop_|data_|\Z)")


def without_other_atoms(data: bytes) -> bytes:
    """`data` unchanged unless each row of the table is one line, as nearly all programs write."""
    if not (header := ATOM_TABLE_HEADER.search(data)):
        return data
    table = data[header.end() :] + b"\n    "
    characters = np.frombuffer(table, np.uint8)
    starts = np.flatnonzero(characters == NEWLINE) + 1
    records = np.ndarray(len(table) - 3, "<u4", table, strides=1)[starts]
    rows = int(((records == ATOM) | (records == HETATM)).argmin())
    end = starts[rows]
    if not rows or not AFTER_A_TABLE.match(table, end):
        return data
    letter_c = np.flatnonzero(characters[:end] == ord("C"))
    mentions = letter_c[characters[letter_c + 1] == ord("A")]
    wanted = np.zeros(rows, bool)
    wanted[np.searchsorted(starts, mentions, "right") - 1] = True
    # The first row tells the first model; the last lets the parser see that a file is cut off.
    wanted[[0, -1]] = True
    kept = characters[1:end][np.repeat(wanted, np.diff(starts[: rows + 1]))]
    return b"".join((data[: header.end() + 1], kept.data, table[end:]))
