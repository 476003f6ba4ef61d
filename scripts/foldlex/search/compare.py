"""Explain one pair of structures."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from foldlex.core.errors import InputError
from foldlex.core.types import PathLike
from foldlex.encoder.model import ModelSource
from foldlex.index.index import Index
from foldlex.index.sources import Searchable, as_indexes
from foldlex.io.outputs import check_outputs
from foldlex.search.alignments import HitAlignments
from foldlex.search.export import write_superposition
from foldlex.search.hits import Hits, MemberMatches
from foldlex.search.scores import match_pairs
from foldlex.search.tables import hit_table, with_aligned_sequences, with_measures
from foldlex.structures.skips import Cause

if TYPE_CHECKING:
    from foldlex.search.complexes.compare import ComplexComparison

MAX_PAIRS = 10_000  # Of chains.
LINE_WIDTH = 60
CLOSE = 5.0  # Å


@dataclass(frozen=True)
class Comparison:
    """The best match between two structures. Print it for a verdict and the alignment."""

    hit: dict[str, Any]  # The columns of a hit, with its measures and alignment.
    repeats: list[dict[str, Any]]  # The same for each further place where the two match.
    chain_pairs: int  # How many pairs of chains `hit` is the best of.
    alignments: HitAlignments

    def write_superposed(self, path: PathLike) -> None:
        """Write both Cα traces as PDB: the first as chain A, the second, moved onto it, as B."""
        sides = self.alignments.hits.queries, self.alignments.hits.targets
        files = [file for side in sides for file in side.structures.table["file"].to_pylist()]
        check_outputs([path], inputs=files)
        write_superposition(self.alignments, 0, Path(path))

    def __str__(self) -> str:
        hit = self.hit
        identity = "unknown" if hit["identity"] is None else f"{hit['identity']:.0%}"
        lddt = "undefined" if hit["lddt"] is None else f"{hit['lddt']:.2f}"
        verdict = _verdict(hit)
        if self.chain_pairs > 1:
            verdict += f", the best of {self.chain_pairs} pairs of chains"
        sides = self.alignments.hits.queries, self.alignments.hits.targets
        if all(map(_is_complex, sides)):
            verdict += ".\nBoth are complexes: --complexes compares them as wholes"
        lines = [
            f"A  {hit['query']}: {hit['qlen']} residues",
            f"B  {hit['target']}: {hit['tlen']} residues",
            "",
            f"{verdict}.",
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
                f"also matches      {_ranges(repeat)}, score {repeat['score']:.3f}"
                for repeat in self.repeats
            ),
            "",
            f"':' marks pairs within {CLOSE:g} Å once superposed, '.' other aligned pairs.",
        ]
        return "\n".join(lines + self._alignment_lines())

    def _alignment_lines(self) -> list[str]:
        alignments, texts = self.alignments, (self.hit["qaln"], self.hit["taln"])
        numberings = alignments.hits.queries.numbering, alignments.hits.targets.numbering
        residues = alignments.residues[: alignments.offsets[1]]
        transform = alignments.measures.transform[0]
        moved = numberings[1].ca[residues[:, 1]] @ transform[:, :3].T + transform[:, 3]
        distances = iter(np.linalg.norm(moved - numberings[0].ca[residues[:, 0]], axis=1))
        marks = ""
        for letters in zip(*texts, strict=True):
            if "-" in letters:
                marks += " "
            else:
                marks += ":" if next(distances) < CLOSE else "."

        def line(side: int, column: int) -> str:
            text = texts[side]
            residue = residues[0, side] + column - text.count("-", 0, column)
            number = numberings[side].numbers[residue]
            return f"{'AB'[side]} {number:>5} {text[column : column + LINE_WIDTH]}"

        lines = []
        for column in range(0, len(marks), LINE_WIDTH):
            between = f"{'':8}{marks[column : column + LINE_WIDTH]}"
            lines += ["", line(0, column), between, line(1, column)]
        return lines


def compare_structures(
    a: Searchable,
    b: Searchable,
    *,
    complexes: bool = False,
    model: ModelSource = None,
    threads: int | None = None,
) -> "Comparison | ComplexComparison":
    """Align two structures, however unlike; of several chains, the two that match best.

    With `complexes`, all their chains are mapped and superposed together.
    """
    if complexes:
        from foldlex.search.complexes.compare import compare_complexes  # Slow to import.

        return compare_complexes(a, b, model, threads)
    first, second = as_indexes(a, b, model, threads)
    chain_pairs = len(first) * len(second)
    if chain_pairs > MAX_PAIRS:
        raise InputError(
            f"these are {len(first):,} and {len(second):,} chains; search them instead, or give "
            "--complexes to compare them as wholes"
        )
    # As a search would, so that the two agree; failing that, with no prefilter.
    hits = _best_pair(first, second, first.model.ranking.min_cosine, threads)
    if not len(hits):
        hits = _best_pair(first, second, -np.inf, threads)
    alignments = HitAlignments.of(hits, threads)
    table = with_aligned_sequences(with_measures(hit_table(hits), alignments), alignments)
    hit, *repeats = table.drop_columns("evalue").to_pylist()
    return Comparison(hit, repeats, chain_pairs, alignments)


def _best_pair(first: Index, second: Index, threshold: float, threads: int | None) -> Hits:
    """The matches of the pair of chains that scores highest, best first."""
    query, target = np.divmod(np.arange(len(first) * len(second)), len(second))
    matches, pair = match_pairs(first, second, query, target, threshold, threads)
    if len(matches):
        chosen = pair == pair[matches["score"].argmax()]
        matches, pair = matches[chosen], pair[chosen]
    found = MemberMatches(query[pair[:1]], query[pair], target[pair], matches)
    return Hits.of(first, second, "align", found)


def _is_complex(side: Index) -> bool:
    """Whether it is one structure of several chains, even if only one of them could be aligned."""
    causes = side.structures.failures()[1]
    chains = len(side) + causes.count(Cause.TOO_SHORT) + causes.count(Cause.DISORDERED)
    return chains > 1 and len(set(side.structures.table["structure"].to_pylist())) == 1


def _verdict(hit: dict[str, Any]) -> str:
    for level in ("superfamily", "fold"):
        if hit[f"p_{level}"] >= 0.5:
            return f"{'Very likely' if hit[f'p_{level}'] >= 0.9 else 'Probably'} the same {level}"
    return "Possibly the same fold" if hit["p_fold"] >= 0.25 else "Probably different folds"


def _ranges(hit: dict[str, Any]) -> str:
    return f"A {hit['qrange']} with B {hit['trange']}"
