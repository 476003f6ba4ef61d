"""Inputs that are left out, and why."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from pathlib import PurePath
from typing import Any, NamedTuple


class Cause(StrEnum):
    """Why a file, model or chain is left out."""

    UNREADABLE = "unreadable"
    DAMAGED = "damaged"
    UNSUPPORTED = "unsupported format"
    OTHER_FILE = "other file"
    TOO_LARGE = "too large"
    NO_PROTEIN = "no protein"
    DUPLICATE = "duplicate"
    EXCLUDED = "excluded"
    OTHER_CHAIN = "other chain"
    OTHER_MODEL = "other model"
    NO_ASSEMBLY = "assembly not found"
    NO_DOMAIN = "domain not found"
    TOO_LONG = "too long"
    TOO_SHORT = "too short"
    DISORDERED = "disordered"


# What is left out on purpose, and so is no failure.
INTENDED = (Cause.DUPLICATE, Cause.EXCLUDED, Cause.OTHER_CHAIN, Cause.OTHER_MODEL, Cause.OTHER_FILE)
# Chains that were read, but have too few confident residues to be encoded.
TOO_FEW_RESIDUES = (Cause.TOO_SHORT, Cause.DISORDERED)
NOT_NAMED_A_STRUCTURE = "its name is not a structure file's"


class Skip(NamedTuple):
    """A row of the table of skipped inputs."""

    id: str
    file: str | None
    cause: str
    detail: str


class UnusableFile(Exception):
    """One file cannot be used; the others go on."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


def other_files(paths: Iterable[str]) -> list[Skip]:
    """Skips for the files in input folders that were never opened."""
    cause = Cause.OTHER_FILE.value
    return [Skip(PurePath(path).name, path, cause, NOT_NAMED_A_STRUCTURE) for path in paths]


def count_causes(skips: Iterable[Any]) -> str:
    """How many of `skips`, or of any objects with a `cause`, have each cause.

    >>> count_causes([Skip("a", None, "damaged", ""), Skip("b", None, "damaged", "")])
    '2 damaged'
    """
    counts = Counter(skip.cause for skip in skips)
    return ", ".join(f"{count:,} {cause}" for cause, count in counts.most_common())
