"""The settings of an alphabet experiment and of a UniProt download, and the files they make."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

from foldlex.core.errors import InputError
from foldlex.core.settings import Settings, setting

Method: TypeAlias = Literal["ward", "polished", "local-search"]
Anchor: TypeAlias = Literal["auto", "start", "end", "none"]
Characteristics: TypeAlias = Literal["bounded-log-odds", "log-odds", "frequency"]
Part: TypeAlias = Literal["auto", "whole", "start", "end", "windows"]

DEFAULT_SYMBOLS = 3

TABLES = ("indexing", "symbols", "characteristics", "merges", "tree", "evaluation", "left_out")
SUMMARY, DENDROGRAM = "tree.txt", "dendrogram.svg"
FILES = (*(f"{name}.parquet" for name in TABLES), SUMMARY, DENDROGRAM)  # Of `foldlex alphabet`.
SET_FILES = ("positives.fasta", "negatives.fasta")  # Of `foldlex segments`.


@dataclass(frozen=True)
class AlphabetSettings(Settings):
    """How an alphabet and its pattern tree are learnt."""

    symbols: int | None = setting(
        None, "Size of the alphabet.", minimum=1, maximum=20, unset=str(DEFAULT_SYMBOLS)
    )
    threshold: float | None = setting(
        None, "Instead of a size, stop before the first merge whose ΔE is above this.", minimum=0
    )
    method: Method = setting(
        "ward", "Ward's method; Ward's, then local search; or local search from ten random starts."
    )
    anchor: Anchor = setting("auto", "The end from which positions are counted.")
    characteristics: Characteristics = setting(
        "bounded-log-odds", "How an amino acid is described to Ward's method."
    )
    depth: int = setting(3, "Most questions on a path through the tree.", minimum=1, maximum=8)
    seed: int = 0  # Every stage shares the one option and config key.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.symbols is not None and self.threshold is not None:
            raise InputError("give the number of symbols or a threshold, not both")
        if self.threshold == math.inf:
            raise InputError("threshold must be a finite number")


@dataclass(frozen=True)
class ApplySettings(Settings):
    """How a learnt alphabet is applied to new sequences."""

    part: Part = setting(
        "auto", "What to judge of each sequence; 'auto' follows the training sequences."
    )


@dataclass(frozen=True)
class UniprotSettings(Settings):
    """Where annotated proteins are downloaded from, and how many at most."""

    base_url: str = setting("https://rest.uniprot.org", "UniProt's REST service.")
    most: int = setting(100_000, "Refuse a query that finds more entries.", minimum=1)
