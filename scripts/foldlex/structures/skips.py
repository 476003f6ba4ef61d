"""Inputs that are left out, and why."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import Any, NamedTuple


class Cause(StrEnum):
    UNREADABLE = "unreadable"
    DAMAGED = "damaged"
    UNSUPPORTED = "unsupported format"
    TOO_LARGE = "too large"
    NO_PROTEIN = "no protein"
    DUPLICATE = "duplicate"
    EXCLUDED = "excluded"
    OTHER_CHAIN = "other chain"
    NO_DOMAIN = "domain not found"
    TOO_LONG = "too long"
    TOO_SHORT = "too short"
    DISORDERED = "disordered"


class Skip(NamedTuple):
    id: str
    file: str | None
    cause: str
    detail: str


class UnusableFile(Exception):
    """One file cannot be used; the others go on."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


def count_causes(skips: Iterable[Any]) -> str:
    """Of anything that has a `cause`.

    >>> count_causes([Skip("a", None, "damaged", ""), Skip("b", None, "damaged", "")])
    '2 damaged'
    """
    counts = Counter(skip.cause for skip in skips)
    return ", ".join(f"{count:,} {cause}" for cause, count in counts.most_common())
