"""Limits on the input, far above real use, that keep a faulty file from filling the memory."""

import numpy as np

from foldlex.io.limits import TOO_PACKED, is_bomb
from foldlex.structures.skips import Cause, UnusableFile

MAX_CHAIN_LENGTH = 10_000
MAX_FILE_BYTES = 500_000_000  # Unpacked; twice the largest entry of the PDB.
MAX_LINES = 15_000_000
MAX_CIF_VALUES = 60_000_000  # That reach the parser, which needs 32 bytes for each.
MAX_RESIDUES = 1_000_000  # In the first model of a file; three times the largest entry of the PDB.
MAX_OPERATORS = 10_000  # In one step of building an assembly.
MAX_ARCHIVE_MEMBERS = 10_000_000
HARMLESS_FILE_BYTES, HARMLESS_ARCHIVE_BYTES = 20_000_000, 100_000_000  # However well packed.
HARMLESS_MEMBERS = 20_000
MIN_BYTES_PER_MEMBER = 5  # Of an archive that has more members than that.


def check_count(count: int, limit: int, things: str) -> None:
    """Raise `UnusableFile` if there are more than `limit` of these things."""
    if count > limit:
        raise UnusableFile(Cause.TOO_LARGE, f"over {limit:,} {things}")


def check_lines(text: bytes) -> None:
    """Refuse a text with too many lines."""
    if len(text) > MAX_LINES:
        check_count(text.count(b"\n"), MAX_LINES, "lines")


def check_cif_values(text: bytes) -> None:
    """Refuse an mmCIF text with too many values."""
    if len(text) > 2 * MAX_CIF_VALUES:
        characters, words = np.frombuffer(text, np.uint8), 0
        for start in range(0, len(text), 2**22):
            blank = characters[start : start + 2**22 + 1] <= ord(" ")
            words += int(np.count_nonzero(blank[1:] > blank[:-1]))
        check_count(words, MAX_CIF_VALUES, "values")


def check_size(size: int) -> None:
    """Refuse a structure file of too many bytes."""
    check_count(size, MAX_FILE_BYTES, "bytes unpacked")


def check_members(count: int, packed: int) -> None:
    """Refuse an archive whose first `packed` bytes hold too many members."""
    plausible = max(HARMLESS_MEMBERS, packed // MIN_BYTES_PER_MEMBER)
    check_count(count, min(plausible, MAX_ARCHIVE_MEMBERS), "members")


def check_expansion(packed: int, unpacked: int, harmless: int) -> None:
    """Refuse data that unpacks to far more than real files do, once past `harmless` bytes."""
    if is_bomb(packed, unpacked, harmless):
        raise UnusableFile(Cause.TOO_LARGE, TOO_PACKED)
