"""Trial searches for calibration: queries of folds that a network has not seen."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldlex.align.matches import Matches
from foldlex.core.types import Floats, Mask, Rows
from foldlex.encoder.calibration import LEVELS, evidence_of
from foldlex.encoder.model import Model
from foldlex.encoder.parameters import MODES, Mode
from foldlex.index.index import Index
from foldlex.index.store import first_of_each
from foldlex.search.candidates import prefilter_threshold
from foldlex.search.hits import add_neighbours, matches_by_query, pair_traits
from foldlex.search.scores import PairScores
from foldlex.structures.collection import Structures
from foldlex.train.examples import Examples

QUERIES_PER_FOLD = 8  # With more, a few large folds would decide.
SAMPLED_TARGETS = 60  # Every query is aligned with these, to count what the prefilter misses.


class HeldOutHits(NamedTuple):
    """The best match of each pair, by falling evidence. A query's hit to itself is left out."""

    query: Rows  # (hits,) rows of the examples
    target: Rows
    matches: Matches
    traits: Floats  # (hits, TRAITS) of the two spans

    @property
    def evidence(self) -> Floats:
        """(hits,) the score, with what the neighbours add."""
        return evidence_of(self.matches)

    def take(self, rows: Mask | Rows) -> "HeldOutHits":
        """These hits."""
        return HeldOutHits(
            self.query[rows], self.target[rows], self.matches[rows], self.traits[rows]
        )

    @staticmethod
    def concatenate(parts: Iterable["HeldOutHits"]) -> "HeldOutHits":
        """The hits of `parts`, in turn."""
        return HeldOutHits(*map(np.concatenate, zip(*parts, strict=True)))


class Trials(NamedTuple):
    """What one kind of search finds for some of the examples, among all of them."""

    queries: Rows
    traits: Floats  # (queries, TRAITS)
    # With the query's fold, its superfamily, its family, or only itself taken out of the targets.
    by_novelty: Sequence[HeldOutHits]
    unsequenced: HeldOutHits  # Within folds, with the sequences hidden.
    filtered_out: HeldOutHits  # The pairs of different folds that fail the prefilter,
    sampled_share: float  # for this share of the targets.

    @staticmethod
    def concatenate(parts: Sequence["Trials"]) -> "Trials":
        """The trials of different queries, together."""
        queries, traits, by_novelty, unsequenced, filtered_out, shares = zip(*parts, strict=True)
        join = HeldOutHits.concatenate
        return Trials(
            np.concatenate(queries),
            np.concatenate(traits),
            [join(hits) for hits in zip(*by_novelty, strict=True)],
            join(unsequenced),
            join(filtered_out),
            shares[0],
        )


def run_trials(examples: Examples, held_out: Rows, model: Model) -> dict[str, Trials]:
    """The trials of each mode, and with neighbours, for a model that has not seen `held_out`."""
    rng = np.random.default_rng(0)
    index = Index.encode(examples.structures, model, threads=1)
    distinct = rng.permutation(first_of_each(index.encoding_of))
    example_of = np.zeros(len(index.encodings), np.int64)
    example_of[index.encoding_of[distinct]] = distinct
    asked = _few_of_each_fold(examples, distinct[np.isin(distinct, held_out)])
    queries, sample = index.take(asked), index.take(np.sort(distinct[:SAMPLED_TARGETS]))
    threshold = prefilter_threshold(model.ranking, index.size)

    def by_novelty(matches: Matches, neighbours: bool) -> list[HeldOutHits]:
        query, target = example_of[matches["chain"]].T
        shared = examples.shared_levels(query, target)
        # Only a known family can be taken out, with all that may be of it.
        other_family = examples.are_known(query, query, 2) & ~examples.may_share_family(
            query, target
        )
        found = []
        for most in range(len(LEVELS) + 1):
            present = matches[(shared <= most) & (other_family | (most != 2))]
            if neighbours:
                add_neighbours(queries, index, present, threads=1)
            found.append(_ranked(present, index, example_of))
        return found

    trials: dict[str, Trials] = {}
    for mode in MODES:
        matches = _search(queries, index, mode, threshold)
        weak = _ranked(_search(queries, sample, mode, -np.inf), index, example_of)
        is_missed = weak.matches["prefilter"] <= threshold
        is_missed &= examples.shared_levels(weak.query, weak.target) == 0
        hits = by_novelty(matches, neighbours=False)
        trials[mode] = Trials(
            asked,
            index.encodings.chain_traits[queries.encoding_of],
            hits,
            _unsequenced(examples, held_out, asked, model) if mode == "align" else hits[-1],
            weak.take(is_missed),
            len(sample) / len(distinct),
        )
        if mode == "align":
            trials["neighbours"] = trials[mode]._replace(by_novelty=by_novelty(matches, True))
    return trials


def _few_of_each_fold(examples: Examples, rows: Rows) -> Rows:
    rows = rows[np.argsort(examples.folds[rows], kind="stable")]
    rank = np.arange(len(rows)) - np.searchsorted(examples.folds[rows], examples.folds[rows])
    return np.sort(rows[rank < QUERIES_PER_FOLD])


def _search(queries: Index, targets: Index, mode: Mode, threshold: float) -> Matches:
    batches = matches_by_query(PairScores(queries, targets, mode, threshold, threads=1))
    return np.concatenate([matches for _, matches in batches])


def _ranked(matches: Matches, index: Index, example_of: Rows) -> HeldOutHits:
    matches = matches[(matches["copy"] == 0) & (matches["chain"][:, 0] != matches["chain"][:, 1])]
    matches = matches[np.argsort(-evidence_of(matches), kind="stable")]
    query, target = example_of[matches["chain"]].T
    return HeldOutHits(query, target, matches, pair_traits(index, index, matches))


def _unsequenced(examples: Examples, half: Rows, asked: Rows, model: Model) -> HeldOutHits:
    """These are needed only for pairs of one fold, so the half alone is searched."""
    bare = Index.encode(_without_sequences(examples.structures.take(half)), model, threads=1)
    example_of = np.zeros(len(bare.encodings), np.int64)
    example_of[bare.encoding_of] = half
    queries = bare.take(np.searchsorted(half, asked))
    return _ranked(_search(queries, bare, "align", model.ranking.min_cosine), bare, example_of)


def _without_sequences(structures: Structures) -> Structures:
    table = structures.table
    unknown = pc.binary_repeat("X", table["length"].cast(pa.int64()))
    table = table.set_column(table.schema.get_field_index("sequence"), "sequence", unknown)
    return replace(structures, table=table)
