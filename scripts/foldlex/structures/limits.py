"""Limits on the input, far above real use, that keep a faulty file from filling the memory."""

from foldlex.structures.skips import Cause, UnusableFile

MAX_CHAIN_LENGTH = 10_000
MAX_FILE_BYTES = 500_000_000  # Unpacked; twice the largest entry of the PDB.
MAX_LINES = 15_000_000
MAX_CIF_VALUES = 60_000_000  # That reach the parser, which needs 32 bytes for each.
MAX_ATOMS = 10_000_000  # Of a BinaryCIF file.
MAX_RESIDUES = 1_000_000  # Of one file; three times the largest entry of the PDB.
MAX_ARCHIVE_MEMBERS = 10_000_000
MAX_EXPANSION = 300  # Structures unpack to 4 to 10 times their size.
ANY_EXPANSION_BYTES = 100_000_000  # Up to here, no expansion is too much.


def check_count(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise UnusableFile(Cause.TOO_LARGE, f"over {limit:,} {things}")


def check_size(size: int) -> None:
    check_count(size, MAX_FILE_BYTES, "bytes unpacked")


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > max(ANY_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise UnusableFile(Cause.TOO_LARGE, f"unpacks to over {MAX_EXPANSION} times its size")
