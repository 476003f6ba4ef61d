"""Explain one pair of structures."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from foldlex.align.tm_align import MIN_TM
from foldlex.core.errors import InputError
from foldlex.core.types import Float32s, Mask, PathLike
from foldlex.encoder.model import ModelSource
from foldlex.index.index import Index
from foldlex.index.sources import Searchable, as_indexes
from foldlex.io.outputs import check_outputs
from foldlex.search.alignments import GAP, AlignedResidues, HitAlignments
from foldlex.search.export import write_superposition
from foldlex.search.hits import Hits, MemberMatches
from foldlex.search.permutations import permute
from foldlex.search.scores import match_pairs
from foldlex.search.tables import (
    hit_table,
    with_aligned_sequences,
    with_last_columns,
    with_measures,
)
from foldlex.structures.skips import TOO_FEW_RESIDUES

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
        """Write both as PDB or mmCIF: the first as chain A, the second, moved onto it, as B.

        A circular permutation is superposed in both parts too, in a file that ends in "+permuted".
        """
        sides = self.alignments.hits.queries, self.alignments.hits.targets
        files = [file for side in sides for file in side.structures.table["file"].to_pylist()]
        check_outputs([path], inputs=files)
        write_superposition(self.alignments, Path(path))

    def __repr__(self) -> str:
        hit = self.hit
        return f"<Comparison of {hit['query']} and {hit['target']}: {_verdict(hit)}>"

    def __str__(self) -> str:
        hit = self.hit
        identity = "unknown" if hit["identity"] is None else f"{hit['identity']:.0%}"
        lddt = "undefined" if hit["lddt"] is None else f"{hit['lddt']:.2f}"
        verdict = _verdict(hit)
        if self.chain_pairs > 1:
            verdict += f", the best of {self.chain_pairs} pairs of chains"
        if hit["permuted"]:
            verdict += ".\nThey are circular permutations: their ends lie in different places"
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
            *_tm_lines(hit),
            *self._rmsd_lines(),
            f"lDDT              {lddt}",
            *(
                f"also matches      {_ranges(repeat)}, score {repeat['score']:.3f}"
                for repeat in self.repeats
            ),
            "",
            f"':' marks pairs within {CLOSE:g} Å once superposed, '.' other aligned pairs.",
        ]
        return "\n".join(lines + self._alignment_lines())

    def _rmsd_lines(self) -> list[str]:
        kinds = {"RMSD": self.alignments.superposed}
        if self.hit["permuted"]:
            both_parts = self.alignments.superposed_permutations
            kinds = {"RMSD permuted": both_parts, "  in chain order": self.alignments.superposed}
        return [
            f"{name:18}{each.rmsd[0]:.2f} Å over {each.counts[0]} superposed residues"
            for name, each in kinds.items()
        ]

    def _alignment_lines(self) -> list[str]:
        """The hit's alignment, and that of the best superposition if it is another one."""
        own, best = self.alignments, self.alignments.superposed
        if self.hit["permuted"]:
            return _drawn(own, own.superposed_permutations.transform[0])
        if _is_close(own, best.transform[0]).mean() >= 0.5:
            return _drawn(own, best.transform[0])
        return [
            *_drawn(own, own.transform[0]),
            "",
            "The TM-score and the RMSD are those of another alignment, which superposes better:",
            *_drawn(best, best.transform[0]),
        ]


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
    # A pair that fails the prefilter is aligned only if all do.
    hits = _best_pair(first, second, first.model.ranking.min_cosine, threads)
    if not len(hits):
        hits = _best_pair(first, second, -np.inf, threads)
    alignments = HitAlignments.of(hits, threads)
    table = with_aligned_sequences(with_measures(hit_table(hits), alignments), alignments)
    hit, *repeats = (
        with_last_columns(table, hits).drop_columns(["evalue", "neighbours"]).to_pylist()
    )
    return Comparison(hit, repeats, chain_pairs, alignments)


def _best_pair(first: Index, second: Index, threshold: float, threads: int | None) -> Hits:
    """The matches of the pair of chains that scores highest, best first."""
    query, target = np.divmod(np.arange(len(first) * len(second)), len(second))
    matches, pair = match_pairs(first, second, query, target, threshold, threads)
    permute(first, second, matches, threads, thorough=True)
    if len(matches):
        chosen = pair == pair[matches["score"].argmax()]
        matches, pair = matches[chosen], pair[chosen]
    found = MemberMatches(query[pair[:1]], query[pair], target[pair], matches)
    return Hits.of(first, second, found)


def _is_complex(side: Index) -> bool:
    """Whether it is one structure of several chains, even if only one of them could be aligned."""
    causes = side.structures.failures()[1]
    chains = len(side) + sum(cause in TOO_FEW_RESIDUES for cause in causes)
    return chains > 1 and len(set(side.structures.table["structure"].to_pylist())) == 1


def _verdict(hit: dict[str, Any]) -> str:
    for level in ("superfamily", "fold"):
        if hit[f"p_{level}"] >= 0.5:
            return f"{'Very likely' if hit[f'p_{level}'] >= 0.9 else 'Probably'} the same {level}"
    if (sorted([hit["qtm_confident"], hit["ttm_confident"]], reverse=True) >= MIN_TM).all():
        return "Similar in shape, but perhaps by chance"
    return "Possibly the same fold" if hit["p_fold"] >= 0.25 else "Probably different folds"


def _tm_lines(hit: dict[str, Any]) -> list[str]:
    def line(name: str, suffix: str) -> str:
        by_query, by_target = hit[f"qtm{suffix}"], hit[f"ttm{suffix}"]
        return f"{name:18}{by_query:.3f} by A's length, {by_target:.3f} by B's"

    lines = [line("TM-score", "")]
    if hit["permuted"]:
        lines = [line("TM-score permuted", "_permuted"), line("  in chain order", "")]
    if (hit["qtm"], hit["ttm"]) != (hit["qtm_confident"], hit["ttm_confident"]):
        lines.append(line("  confident only", "_confident"))
    return lines


def _is_close(alignments: AlignedResidues, transform: Float32s) -> Mask:
    """Which pairs of the first hit's alignment this transform brings close together."""
    in_query, in_target = alignments.residues[: alignments.offsets[1]].T
    moved = alignments.hits.targets.numbering.ca[in_target] @ transform[:, :3].T + transform[:, 3]
    return np.linalg.norm(moved - alignments.hits.queries.numbering.ca[in_query], axis=1) < CLOSE


def _drawn(alignments: AlignedResidues, transform: Float32s) -> list[str]:
    """The first hit's alignment, in blocks of three lines. Each part of it starts a new block."""
    numberings = alignments.hits.queries.numbering, alignments.hits.targets.numbering
    columns, offsets = alignments.columns
    columns = columns[: offsets[1]]
    paired = np.flatnonzero((columns != GAP).all(axis=1))
    marks = np.full(len(columns), " ")
    marks[paired] = np.where(_is_close(alignments, transform), ":", ".")
    jumps = np.flatnonzero(np.diff(columns[paired, 1]) < 0)
    parts = zip(paired[np.r_[0, jumps + 1]], paired[np.r_[jumps, -1]] + 1, strict=True)

    def line(side: int, block: slice) -> str:
        residues, numbering = columns[block.start :, side], numberings[side]
        number = numbering.numbers[residues[residues != GAP][0]]
        letters = np.where(
            columns[block, side] == GAP, ord("-"), numbering.letters[columns[block, side]]
        )
        return f"{'AB'[side]} {number:>5} {''.join(map(chr, letters))}"

    lines = []
    for start, stop in parts:
        if start:
            lines += ["", "The second part:"]
        for first in range(start, stop, LINE_WIDTH):
            block = slice(first, min(first + LINE_WIDTH, stop))
            lines += ["", line(0, block), " " * 8 + "".join(marks[block]), line(1, block)]
    return lines


def _ranges(hit: dict[str, Any]) -> str:
    return f"A {hit['qrange']} with B {hit['trange']}"
