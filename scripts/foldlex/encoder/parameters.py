"""The parameters of alignment and scoring that a search model carries beside its network."""

from typing import Literal, NamedTuple, TypeAlias, get_args

Mode: TypeAlias = Literal["align", "profile"]
MODES: tuple[Mode, ...] = get_args(Mode)

# Raise this whenever a change to candidates, alignment or scoring moves a pair's score. Indexes
# store scores under it, and tests/search/test_quality.py fails if they move without it.
SCORING_VERSION = 5


class Scoring(NamedTuple):
    """The scores and gap costs of the dynamic programming.

    In the first pass a pair of residues scores ``cosine - shift``. Once the chains are superposed
    it scores ``weight * cosine + closeness - refined_shift``.
    """

    shift: float = 0.33
    gap_open: float = 0.35
    gap_extend: float = 0.05
    weight: float = 0.75
    radius: float = 4.0  # The distance in Å at which closeness is one half.
    refined_shift: float = 0.4
    refined_gap_open: float = 0.36
    refined_gap_extend: float = 0.025
    refinements: int = 4  # The most rounds of superposing and aligning again.
    min_gain: float = 0.02  # Refinement stops when it adds less than this share of the score,
    hopeless: float = 3.5  # or when the score is under this times the root of the shorter length.
    fit_rounds: int = 6  # Of reweighting, in each superposition.


class Ranking(NamedTuple):
    """Which pairs of spans are aligned, and how an alignment becomes a score.

    The three costs are taken off the profiles' cosine for a span that is not a whole chain.
    """

    min_cosine: float = 0.07  # Pairs of spans below this, after costs, are not aligned.
    span_cost: float = 0.01  # For any such span.
    trimming_cost: float = 0.03  # Up to this much more, if it leaves out only a few residues.
    leak_cost: float = 0.2  # Times the share of its contacts that leave it.
    length_cost: float = 0.1  # Of two pairs of spans, the one of like lengths is tried first.
    substitution_weight: float = 0.15
    length_power: float = 0.21
    cosine_weight: float = 9.0
    half_score: float = 10.0  # The strength that maps to a score of one half.
    min_repeat_score: float = 0.5  # From this score on, further copies are looked for.
    max_by_sequence: float = 20.0  # The most strength that the sequences alone can give,
    sure_by_sequence: float = 22.0  # and the surprise at which they give three quarters of it.


class Neighbourhood(NamedTuple):
    """How a query's best hits, its witnesses, bear on each other; see `search.neighbours`.

    Each pair of bounds is the two ends of a ramp. Strengths are in units of `half_score`.
    """

    witnesses: int = 128  # For each span of the query. With none, every hit stands alone.
    min_overlap: float = 0.4  # Of the longer, for hits to two spans of the query to meet.
    min_coverage: float = 0.3  # The share of its own span that a witness aligns.
    full_coverage: float = 0.6
    distinct: float = 0.5  # The cosine at which two spans count as two,
    copy: float = 0.95  # and as one.
    min_relative: float = 0.95  # The strength at which a witness is the query's relative.
    sure_relative: float = 1.3
    min_link: float = 0.18  # The cosine at which it is a target's relative.
    sure_link: float = 0.38
    likeness_weight: float = 2.0  # Turns a cosine into a strength.
    ceiling: float = 1.7  # No witness passes on more strength than this.
    share: float = 0.85  # Of the way from a hit's own strength to that of its neighbours.
    min_certain: float = 1.6  # The strength at which a hit needs no neighbours.
    certain: float = 3.0
