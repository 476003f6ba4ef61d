"""The parameters of alignment and scoring that a search model carries beside its network."""

from typing import Literal, NamedTuple, TypeAlias, get_args

Mode: TypeAlias = Literal["align", "profile"]
MODES: tuple[Mode, ...] = get_args(Mode)

# Raise this whenever a change to candidates, alignment or scoring moves a pair's score. Indexes
# store scores under it, and tests/search/test_quality.py fails if they move without it.
SCORING_VERSION = 1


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
