"""Limits on the input, far above real use, that keep a faulty file from filling the memory."""

import numpy as np

from foldlex.io.limits import TOO_PACKED, is_bomb
from foldlex.structures.skips import Cause, UnusableFile

MAX_CHAIN_LENGTH = 10_000
MAX_FILE_BYTES = 500_000_000  # Unpacked; twice the largest entry of the PDB.
MAX_LINES = 15_000_000
MAX_CIF_VALUES = 60_000_000  # That reach the parser, which needs 32 bytes for each.
MAX_RESIDUES = 1_000_000  # In the first model of a file; three times the largest entry of the PDB.
MAX_ARCHIVE_MEMBERS = 10_000_000
HARMLESS_FILE_BYTES, HARMLESS_ARCHIVE_BYTES = 20_000_000, 100_000_000  # However well packed.
HARMLESS_MEMBERS, FEWEST_BYTES_A_MEMBER = 20_000, 5


def check_count(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise UnusableFile(Cause.TOO_LARGE, f"over {limit:,} {things}")


def check_lines(text: bytes) -> None:
    if len(text) > MAX_LINES:
        check_count(text.count(b"\n"), MAX_LINES, "lines")


def check_cif_values(text: bytes) -> None:
    if len(text) > 2 * MAX_CIF_VALUES:
        characters, words = np.frombuffer(text, np.uint8), 0
        for start in range(0, len(text), 2**22):
            blank = characters[start : start + 2**22 + 1] <= ord(" ")
            words += int(np.count_nonzero(blank[1:] > blank[:-1]))
        check_count(words, MAX_CIF_VALUES, "values")


def check_size(size: int) -> None:
    check_count(size, MAX_FILE_BYTES, "bytes unpacked")


def check_members(count: int, packed: int) -> None:
    """`count` members were found in the first `packed` bytes of an archive."""
    most = max(HARMLESS_MEMBERS, packed // FEWEST_BYTES_A_MEMBER)
    check_count(count, min(most, MAX_ARCHIVE_MEMBERS), "members")


def check_expansion(packed: int, unpacked: int, harmless: int) -> None:
    if is_bomb(packed, unpacked, harmless):
        raise UnusableFile(Cause.TOO_LARGE, TOO_PACKED)
