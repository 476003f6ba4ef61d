"""A thorough search, before a domain is called new: does anything superpose, or match its sequence?

The ordinary search looks for relatives, and aligns few pairs. This one asks only for a good
TM-score, and tries far more.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.align.matches import MATCH, Matches
from foldlex.align.measures import tm_radius
from foldlex.align.pairs import align_pairs
from foldlex.align.tm_align import MIN_TM, superpose_spans
from foldlex.core.amino_acids import AMINO_ACIDS, UNKNOWN, encode
from foldlex.core.parallel import in_runs, progress, thread_map
from foldlex.core.ragged import concat_ranges
from foldlex.core.types import Float32s, Rows
from foldlex.encoder.encoding import EncodedResidues
from foldlex.encoder.model import Model
from foldlex.encoder.parameters import Scoring
from foldlex.encoder.spans import span_lengths
from foldlex.index.index import Index
from foldlex.search.candidates import candidates

# Target spans are tried in the order of their profiles' cosines, up to each of these numbers.
STAGES = (30, 600)
FINALISTS = 6  # Of each stage, whose TM-scores are optimised.
# Nearly TM-align's: once superposed, closeness is almost all that counts, and gaps cost little.
TM_SCORING = Scoring(
    shift=0.1,
    gap_open=0.6,
    gap_extend=0.02,
    weight=0.1,
    refined_shift=0.05,
    refined_gap_open=0.3,
    refined_gap_extend=0.0,
    refinements=6,
    min_gain=0.01,
    hopeless=0.0,
)
_BATCH_DOMAINS = 32

WORD = 4  # Sequences that share the most words of this length are aligned,
SEQUENCE_TRIES = 20  # up to this many for each domain.
MAX_SEQUENCE_EVALUE = 1e-3
LAMBDA, K = 0.267, 0.041  # Karlin and Altschul's, for BLOSUM62 with gaps of 11 and 1, as in BLAST.


class Nearest(NamedTuple):
    """The target that comes nearest to superposing on a domain."""

    target: int  # A member of the reference; -1 if none is of a size that could.
    tm: Float32s  # (2,) by the domain's length, and by that of the target's span

    @property
    def superposes(self) -> bool:
        """Whether both TM-scores are high enough."""
        return bool((self.tm >= MIN_TM).all())


def nearest_structures(domains: Index, reference: Index, threads: int | None) -> list[Nearest]:
    """For each domain, the first target found to superpose on it, or else the best of all tried.

    A target is a whole member of the reference, or one of its domains.
    """
    members, offsets = reference.members_by_encoding

    def search(batch: Rows) -> list[Nearest]:
        found = []
        encodings = domains.encoding_of[batch]
        for encoding, spans in zip(encodings, _likest(domains, encodings, reference), strict=True):
            chain = domains.residues(np.array([encoding]))
            target, tm = _best_fit(chain, spans, reference)
            found.append(Nearest(members[offsets[target]] if target >= 0 else -1, tm))
        return found

    batches = in_runs(np.arange(len(domains)), _BATCH_DOMAINS)
    results = progress(thread_map(search, batches, threads), "Superposing", len(batches))
    return [nearest for batch in results for nearest in batch]


def tm_scores(domains: Index, reference: Index, targets: Rows, threads: int | None) -> Float32s:
    """(domains, 2) the TM-scores of each domain with its member of `targets`; NaN for -1."""

    def superpose(member: int) -> Float32s:
        if targets[member] < 0:
            return np.full(2, np.nan, np.float32)
        own, other = domains.encoding_of[[member]], reference.encoding_of[targets[[member]]]
        segments = domains.encodings.take(own).segments[0], reference.encodings.take(other).segments
        spans = np.stack(np.broadcast_arrays(*segments), axis=1)
        pairs = np.zeros((len(spans), 2), np.int64)
        chains = domains.residues(own), reference.residues(other)
        _, tm = _superpose(*chains, pairs, spans, reference.model)
        return tm[_margin(tm).argmax()]

    return np.array(list(thread_map(superpose, range(len(domains)), threads)))


def _likest(domains: Index, encodings: Rows, reference: Index) -> list[Matches]:
    """For each of `encodings`, the target spans of a fitting size with the likest profiles."""
    distinct = np.unique(encodings)
    queries = domains.encodings.select(distinct)
    ranking = domains.model.ranking._replace(min_cosine=-np.inf)  # Every span is wanted.
    used = np.unique(reference.encoding_of)
    kept = np.empty(0, MATCH)
    for of_shard in filter(len, np.split(used, np.searchsorted(used, reference.encodings.starts))):
        targets, found = reference.encodings.select(of_shard), [kept]
        for spans in candidates(queries, targets, ranking, -np.inf):
            lengths = span_lengths(spans["span"])
            is_whole = lengths[:, 0] == domains.encodings.lengths[spans["chain"][:, 0]]
            could_fit = (lengths.min(axis=1, keepdims=True) >= MIN_TM * lengths).all(axis=1)
            found.append(spans.take(np.flatnonzero(is_whole & could_fit)))
        targets.shard.release()
        kept = np.concatenate(found)
        query, target = kept["chain"].T
        order = np.lexsort((reference.encodings.keys[target], -kept["cosine"], query))
        rank = np.arange(len(order)) - np.searchsorted(query[order], query[order])
        kept = kept.take(order[rank < STAGES[-1]])
    return [kept[kept["chain"][:, 0] == encoding] for encoding in encodings]


def _best_fit(domain: EncodedResidues, spans: Matches, reference: Index) -> tuple[int, Float32s]:
    """The encoding of the target that fits best, or -1, and the two TM-scores."""
    target, tm = -1, np.zeros(2, np.float32)
    for stage in filter(len, np.split(spans, STAGES)):
        encodings, positions = np.unique(stage["chain"][:, 1], return_inverse=True)
        targets, pairs = reference.residues(encodings), np.c_[np.zeros_like(positions), positions]
        rows, scores = _superpose(domain, targets, pairs, stage["span"], reference.model)
        best = _margin(scores).argmax()
        if _margin(scores[best]) > _margin(tm):
            target, tm = int(stage["chain"][rows[best], 1]), scores[best]
        if _margin(tm) >= 1:
            break
    return target, tm


def _superpose(
    domain: EncodedResidues, targets: EncodedResidues, pairs: Rows, spans: np.ndarray, model: Model
) -> tuple[Rows, Float32s]:
    """The most promising of `pairs`, and their (finalists, 2) TM-scores."""
    lengths = span_lengths(spans)
    radius = max(float(tm_radius(domain.lengths)[0]), 2.5)  # A smaller one finds no way in.
    scoring = TM_SCORING._replace(radius=radius)
    found = align_pairs(domain, targets, pairs, scoring, model.substitution, spans)
    rough = np.add.reduceat(found.closeness, found.offsets[:-1])[:, None] / lengths
    rows = np.argsort(-_margin(rough), kind="stable")[:FINALISTS]
    starts = found.transform[rows, None]
    return rows, superpose_spans(domain, targets, pairs[rows], spans[rows], starts).tm


def _margin(tm: np.ndarray) -> np.ndarray:
    """The worse of two TM-scores, as a share of what it needs: 1 or more if both suffice."""
    return (tm / MIN_TM).min(axis=-1)


class SequenceSearch:
    """Finds a domain's close relative in a reference by sequence alone, whatever its shape.

    A protein that switches its fold, or a bad prediction of a known one, is not new.
    """

    def __init__(self, reference: Index) -> None:
        from Bio.Align import PairwiseAligner, substitution_matrices  # Slow to import.

        self._aligner = PairwiseAligner(mode="local", open_gap_score=-12, extend_gap_score=-1)
        self._aligner.substitution_matrix = substitution_matrices.load("BLOSUM62")
        traces = reference.structures.traces()
        self._codes, self._offsets = encode(traces.letters), traces.offsets
        # The few words that straddle two chains do no harm.
        starts, words = _words(self._codes)
        order = np.argsort(words)
        self._words = words[order]
        self._owners = np.searchsorted(traces.offsets, starts, "right")[order] - 1

    def best(self, letters: NDArray[np.uint8]) -> tuple[int, float] | None:
        """The member that matches these letters best and its identity, if that is significant."""
        codes = encode(letters)
        words = np.unique(_words(codes)[1])
        starts, stops = (np.searchsorted(self._words, words, side) for side in ("left", "right"))
        members, counts = np.unique(
            self._owners[concat_ranges(starts, stops - starts)], return_counts=True
        )
        members = members[np.argsort(-counts, kind="stable")[:SEQUENCE_TRIES]]
        query = _text(codes)
        targets = [_text(self._codes[self._offsets[n] : self._offsets[n + 1]]) for n in members]
        scores = [self._aligner.score(query, target) for target in targets]
        evalue = K * len(query) * len(self._codes) * np.exp(-LAMBDA * max(scores, default=0))
        if not scores or evalue > MAX_SEQUENCE_EVALUE:
            return None
        best = int(np.argmax(scores))
        pairs = self._aligner.align(query, targets[best])[0].counts()
        return int(members[best]), pairs.identities / (pairs.identities + pairs.mismatches)


def _words(codes: NDArray[np.uint8]) -> tuple[Rows, Rows]:
    """Where each word of known amino acids starts, and a number for it."""
    windows = np.lib.stride_tricks.sliding_window_view(codes, WORD)
    starts = np.flatnonzero((windows < UNKNOWN).all(axis=1))
    return starts, windows[starts] @ UNKNOWN ** np.arange(WORD)


def _text(codes: NDArray[np.uint8]) -> str:
    return "".join((AMINO_ACIDS + "X")[code] for code in codes)
