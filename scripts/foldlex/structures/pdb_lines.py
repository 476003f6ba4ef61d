"""Pick out the few lines of a PDB file that matter, so that the parser sees only those."""

import gemmi
import numpy as np
from numpy.typing import NDArray

from foldlex.structures.limits import MAX_RESIDUES, check_count
from foldlex.structures.skips import Cause, UnusableFile

# Columns after the B-factor are dropped: they often hold something other than an element.
WIDTH = 66
COORDINATES = slice(30, 54)
SERIAL = slice(6, 11)
RESIDUE, FOURTH_LETTER = slice(17, 20), 20
TITRATABLE = {b"ARG", b"ASP", b"CYS", b"GLU", b"HIS", b"LYS"}
NEWLINE, SPACE = b"\n "

ATOM, HETATM, MODEL, END, TER, *CA_NAMES = np.frombuffer(
    b"ATOMHETAMODEEND\0TER\0" + b" CA " + b"CA  " + b"  CA", "<u4"
)
FIRST_THREE = np.uint32(0xFFFFFF)
NUMERIC = b"0123456789+-. "
NO_COORDINATES = np.frombuffer(b"     nan" * 3, np.uint8)


def split_first_model(data: bytes) -> tuple[bytes, NDArray[np.uint8]]:
    """The header, and the first model's CA and TER lines as rows of characters."""
    text = b"".join((b"\n", data, b"\n", b" " * (WIDTH + 1)))
    starts = (np.frombuffer(text, np.uint8) == NEWLINE).nonzero()[0] + 1
    # Overlapping views let one lookup fetch four characters, or a whole line, from any offset.
    words = np.ndarray(len(text) - 3, "<u4", text, strides=1)
    lines = np.ndarray((len(text) - WIDTH, WIDTH + 1), np.uint8, text, strides=(1, 1))

    records = words[starts]
    is_atom = (records == ATOM) | (records == HETATM)
    first = int(is_atom.argmax())
    if not is_atom[first]:
        raise _without_atoms(data)
    short_records = records & FIRST_THREE
    ends = ((short_records[first:] == END) | (records[first:] == MODEL)).nonzero()[0]
    if not len(ends) and is_atom[-2] and starts[-1] - starts[-2] <= COORDINATES.stop:
        raise UnusableFile(Cause.DAMAGED, "the file ends in the middle of an atom")

    names = words[starts + 12]
    wanted = is_atom & ((names == CA_NAMES[0]) | (names == CA_NAMES[1]) | (names == CA_NAMES[2]))
    wanted |= short_records == TER
    chosen = wanted[: first + ends[0] if len(ends) else None].nonzero()[0]
    check_count(len(chosen), MAX_RESIDUES, "residues")
    chosen_starts = starts[chosen]
    rows = lines[chosen_starts]
    lengths = starts[1:][chosen] - chosen_starts - 1
    if len(short := (lengths <= WIDTH).nonzero()[0]):
        inside = (np.arange(WIDTH + 1) < lengths[short, None]) & (rows[short] != ord("\r"))
        rows[short] = np.where(inside, rows[short], SPACE)
        rows[lengths < COORDINATES.stop - 2, COORDINATES] = NO_COORDINATES
    rows[:, WIDTH] = NEWLINE
    _mark_bad_coordinates(rows)
    if rows[:, FOURTH_LETTER].tobytes().strip():
        _shorten_residue_names(rows)
    return text[: starts[first]], rows


def _mark_bad_coordinates(rows: NDArray[np.uint8]) -> None:
    """gemmi would read a missing coordinate, or one such as ********, as 0."""
    if rows[:, COORDINATES].tobytes().translate(None, NUMERIC):
        numeric = np.isin(rows[:, COORDINATES], list(NUMERIC)).all(axis=1)
        rows[~numeric, COORDINATES] = NO_COORDINATES


def _shorten_residue_names(rows: NDArray[np.uint8]) -> None:
    """Force fields write HISH or NALA, whose last letter gemmi would take for part of the chain."""
    for letter in set(rows[:, FOURTH_LETTER].tolist()) - {SPACE}:
        group = np.flatnonzero(rows[:, FOURTH_LETTER] == letter)
        names = [name.tobytes() for name in rows[group, RESIDUE]]
        terminal = [
            name[0] in b"NC" and _is_amino_acid(name[1:] + bytes([letter])) for name in names
        ]
        if all(end or name in TITRATABLE for name, end in zip(names, terminal, strict=True)):
            ends = group[terminal]
            rows[ends, RESIDUE] = rows[ends, RESIDUE.start + 1 : FOURTH_LETTER + 1]
            rows[group, FOURTH_LETTER] = SPACE


def _is_amino_acid(name: bytes) -> bool:
    residue = gemmi.find_tabulated_residue(name.decode(errors="replace"))
    return residue is not None and residue.is_amino_acid() and residue.is_standard()


def renumbered(rows: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """`rows` with serial numbers that follow their order, since the file's may have overflowed."""
    rows = rows.copy()
    rows[:, SERIAL] = np.arange(len(rows))[:, None] // 10 ** np.arange(4, -1, -1) % 10 + ord("0")
    return rows


def _without_atoms(data: bytes) -> UnusableFile:
    if not data.strip():
        return UnusableFile(Cause.DAMAGED, "the file is empty")
    if data.lstrip().startswith(b"<"):
        return UnusableFile(Cause.DAMAGED, "a web page or XML, not a structure")
    if b"\0" in data:
        return UnusableFile(Cause.DAMAGED, "neither text nor BinaryCIF")
    return UnusableFile(Cause.NO_PROTEIN, "no atom records")
