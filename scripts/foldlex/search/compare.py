"""Explain one pair of structures."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from foldlex.core.errors import InputError
from foldlex.encoder.model import ModelSource
from foldlex.index.folder import Searchable
from foldlex.index.library import Library
from foldlex.search.details import Details
from foldlex.search.export import write_superposition
from foldlex.search.hits import hit_table
from foldlex.search.pairs import Pairs, find_pairs
from foldlex.search.search import encoded_sides, with_columns

MOST_PAIRS = 10_000
LINE = 60
CLOSE = 5.0  # Å


@dataclass(frozen=True)
class Comparison:
    hit: dict[str, Any]  # The columns of a hit, with its measures and alignment.
    repeats: list[dict[str, Any]]  # The same for each further place where the two match.
    chain_pairs: int  # How many pairs of chains `hit` is the best of.
    details: Details

    def write_superposed(self, path: str | os.PathLike[str]) -> None:
        """Both Cα traces as PDB: the first as chain A, the second, moved onto it, as chain B."""
        write_superposition(self.details, 0, Path(path))

    def __str__(self) -> str:
        hit = self.hit
        identity = "unknown" if hit["identity"] is None else f"{hit['identity']:.0%}"
        lddt = "undefined" if hit["lddt"] is None else f"{hit['lddt']:.2f}"
        of_several = f", the best of {self.chain_pairs} pairs of chains" * (self.chain_pairs > 1)
        lines = [
            f"A  {hit['query']}: {hit['qlen']} residues",
            f"B  {hit['target']}: {hit['tlen']} residues",
            "",
            f"{_verdict(hit)}{of_several}.",
            f"score             {hit['score']:.3f}",
            f"same fold         p = {hit['p_fold']:.2f}",
            f"same superfamily  p = {hit['p_superfamily']:.2f}",
            f"aligned           {hit['aligned']} residues: {_ranges(hit)}",
            f"coverage          {hit['qcov']:.0%} of A, {hit['tcov']:.0%} of B",
            f"identity          {identity}",
            f"TM-score          {hit['qtm']:.3f} by A's length, {hit['ttm']:.3f} by B's",
            f"RMSD              {hit['rmsd']:.2f} Å",
            f"lDDT              {lddt}",
            *(
                f"also matches      {_ranges(more)}, score {more['score']:.3f}"
                for more in self.repeats
            ),
            "",
            f"':' marks pairs within {CLOSE:g} Å once superposed, '.' other aligned pairs.",
        ]
        return "\n".join(lines + self._alignment_lines())

    def _alignment_lines(self) -> list[str]:
        details, texts = self.details, (self.hit["qaln"], self.hit["taln"])
        numberings = [library.numbering for library in details.libraries]
        fixed, moving = details.residues[: details.offsets[1]].T
        transform = details.agreement.transform[0]
        moved = numberings[1].ca[moving] @ transform[:, :3].T + transform[:, 3]
        close = iter(np.linalg.norm(moved - numberings[0].ca[fixed], axis=1) < CLOSE)
        marks = "".join(
            " " if "-" in pair else ":" if next(close) else "." for pair in zip(*texts, strict=True)
        )
        lines = []
        for at in range(0, len(marks), LINE):
            rows = []
            for name, text, numbering, first in zip(
                "AB", texts, numberings, (fixed[0], moving[0]), strict=True
            ):
                number = numbering.numbers[first + at - text.count("-", 0, at)]
                rows.append(f"{name} {number:>5} {text[at : at + LINE]}")
            lines += ["", rows[0], f"{'':8}{marks[at : at + LINE]}", rows[1]]
        return lines


def compare_structures(
    a: Searchable, b: Searchable, *, model: ModelSource = None, threads: int | None = None
) -> Comparison:
    """Align two structures, however unlike; of several chains, the two that match best."""
    first, second = encoded_sides(a, b, model, threads)
    if len(first) * len(second) > MOST_PAIRS:
        raise InputError(
            f"these are {len(first):,} and {len(second):,} chains; search them instead"
        )
    pairs = _best_pair(first, second, threads)
    if pairs is None:  # A search would not align them at all.
        lenient = replace(first.model, ranking=first.model.ranking._replace(least_cosine=-np.inf))
        pairs = _best_pair(replace(first, model=lenient), second, threads)
        assert pairs is not None
    details = Details.of(pairs, first, second, threads)
    table = with_columns(hit_table(pairs, first, second, "align"), details, True, True)
    hit, *repeats = table.drop_columns("evalue").to_pylist()
    return Comparison(hit, repeats, len(first) * len(second), details)


def _best_pair(first: Library, second: Library, threads: int | None) -> Pairs | None:
    found = [
        pairs for pairs in find_pairs(first, second, "align", np.inf, threads) if len(pairs.query)
    ]
    if not found:
        return None
    pairs = max(found, key=lambda some: some.matches["score"].max())
    best = pairs.matches["score"].argmax()
    return pairs.take((pairs.query == pairs.query[best]) & (pairs.target == pairs.target[best]))


def _verdict(hit: dict[str, Any]) -> str:
    for level in ("superfamily", "fold"):
        if hit[f"p_{level}"] >= 0.5:
            return f"{'Very likely' if hit[f'p_{level}'] >= 0.9 else 'Probably'} the same {level}"
    return "Possibly the same fold" if hit["p_fold"] >= 0.25 else "Probably different folds"


def _ranges(hit: dict[str, Any]) -> str:
    return f"A {hit['qrange']} with B {hit['trange']}"
