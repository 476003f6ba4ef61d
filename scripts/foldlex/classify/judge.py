"""Judge how far the label of a domain's best hit can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from foldlex.core.types import Floats, Mask, Rows
from foldlex.encoder.calibration import label_support
from foldlex.search.hits import Hits

CONVINCING = 0.9  # As a p_fold.
# The calibration has seen few pairs whose sequences alone prove them related; 97% share a family.
MIN_IDENTITY, IDENTITY_CONFIDENCE = 0.4, 0.95
IDENTITY_LEAD = 0.2  # Over every hit with another label.
MIN_WITNESSES = 3  # Of another fold, and of its own superfamily, to discredit a target.
_LEVEL_LIKE = {"class": "fold", "label": "superfamily"}  # For labels without the usual levels.


@dataclass(frozen=True)
class Verdict:
    """What the hits to one domain say of its label."""

    hit: int = -1  # The row of the hit whose label it is; -1 if there is none.
    confidences: Mapping[str, float] = field(default_factory=dict)  # By level, broad to narrow.
    level: str | None = None  # The narrowest that is confident enough.
    ambiguous: bool = False  # It has a convincing hit, but that label has close rivals.


class Judge:
    """Gives verdicts from rows of `hits`.

    `groups` has, by level from broad to narrow, a number for each target's label; -1 if that level
    is not known.
    """

    def __init__(self, hits: Hits, groups: Mapping[str, Rows], min_confidence: float) -> None:
        self._calibration = hits.calibration
        self._support, self.is_identical = label_support(hits.matches), hits.is_identical
        self._groups = {level: numbers[hits.target] for level, numbers in groups.items()}
        self._min_confidence, self._target = min_confidence, hits.target
        self._is_convincing = (
            hits.calibration.probability(self._support[:, 0], "fold") >= CONVINCING
        )
        self._has_kin = np.zeros(len(hits), bool)
        if "fold" in groups and "superfamily" in groups:
            sizes = np.bincount(groups["superfamily"] + 1)[self._groups["superfamily"] + 1]
            self._has_kin = (self._groups["superfamily"] >= 0) & (sizes >= MIN_WITNESSES)
        # The identity of a short alignment means little unless it is very high.
        identity = np.nan_to_num(hits.matches["identity"])
        self._identities = np.where(identity >= twilight(hits.matches["aligned"]), identity, 0)

    def verdict(self, rows: Rows) -> Verdict:
        """The verdict from these hits to one part of a chain, which come best first."""
        rows = rows[~self._are_strays(rows)]
        support, identities = self._support[rows], self._identities[rows]
        best = 0  # Among `rows`. A relative by sequence comes before a slightly better fit.
        if identities[0] < MIN_IDENTITY <= identities.max():
            best = int(identities.argmax())
        confidences, level, confidence = {}, None, 1.0
        for name, all_groups in self._groups.items():
            groups = all_groups[rows]
            if groups[best] < 0:
                break
            is_rival = (groups != groups[best]) & (groups >= 0)
            label = support[groups == groups[best]].max(axis=0, keepdims=True)
            rival = support[is_rival].max(axis=0, initial=0, keepdims=True)
            if not (self.is_identical[rows[best]] and rival[0, 1] < support[best, 1]):
                like = _LEVEL_LIKE.get(name, name)
                by_score = self._calibration.label_confidence(label, rival, like)[0]
                to_beat = max(MIN_IDENTITY, identities[is_rival].max(initial=0) + IDENTITY_LEAD)
                by_sequence = IDENTITY_CONFIDENCE if identities[best] >= to_beat else 0
                confidence = min(confidence, max(by_score, by_sequence))
            confidences[name] = confidence
            if confidence >= self._min_confidence:
                level = name
        convincing = self._is_convincing[rows[best]] or identities[best] >= MIN_IDENTITY
        return Verdict(int(rows[best]), confidences, level, level is None and bool(convincing))

    def _are_strays(self, rows: Rows) -> Mask:
        """Which hits are to a target whose label must be wrong, as a few of SCOPe's are.

        It is the one convincing hit of its fold, though the reference has others of its
        superfamily, while another fold has several.
        """
        is_convincing = self._is_convincing[rows]
        suspect = is_convincing & self._has_kin[rows] & ~self.is_identical[rows]
        if not suspect.any():
            return suspect
        folds = self._groups["fold"][rows]
        first = np.unique(self._target[rows[is_convincing]], return_index=True)[1]
        names, counts = np.unique(folds[is_convincing][first], return_counts=True)
        is_outvoted = counts[names >= 0].max() >= MIN_WITNESSES
        return suspect & np.isin(folds, names[counts == 1]) & is_outvoted


def twilight(aligned: Rows) -> Floats:
    """The identity that unrelated proteins hardly reach in so many aligned residues (Rost, 1999).

    >>> twilight(np.array([30, 100])).round(2).tolist()
    [0.56, 0.29]
    """
    length = np.clip(aligned, 1, 450).astype(np.float64)
    return 4.8 * length ** (-0.32 * (1 + np.exp(-length / 1000)))
