"""Divide a query among its hits, and judge how far each region's label can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from foldlex.align.matches import Matches, same_region
from foldlex.core.types import Rows
from foldlex.encoder.calibration import Calibration

SHORTEST_UNMATCHED = 80  # Residues. A shorter stretch beside a labelled one is a linker or a tail.
CONVINCING = 0.9  # As a p_fold.
# The calibration has seen few pairs of such identity, over this many residues; 97% share a family.
ALIKE_IDENTITY, ALIKE_RESIDUES, ALIKE_CONFIDENCE = 0.4, 40, 0.95
IDENTITY_LEAD = 0.2  # Over every hit with another label.
_LEVEL_LIKE = {"class": "fold", "label": "superfamily"}  # For labels without the usual levels.


@dataclass(frozen=True)
class Region:
    start: int  # Among the query's confident residues.
    stop: int
    hit: int = -1  # Its best hit.
    confidences: Mapping[str, float] = field(default_factory=dict)  # By level, broad to narrow.
    level: str | None = None  # The narrowest that is confident enough.
    ambiguous: bool = False  # It has a convincing hit, but that label has close rivals.


@dataclass(frozen=True)
class Judge:
    """Some queries' hits, each query's best first."""

    matches: Matches
    groups: Mapping[str, Rows]  # By level, a number for each hit's label.
    identical: NDArray[np.bool_]  # Whether a hit's target is the query's very chain.
    calibration: Calibration
    least_confidence: float

    def regions(self, hits: Rows, length: int) -> list[Region]:
        """The best of one query's `hits` claims its range, then the best elsewhere, and so on."""
        free = np.ones(length, bool)
        labelled, doubtful = [], []
        while len(hits):
            ranges = self.matches["range"][hits, 0]
            here = same_region(ranges, ranges[0])
            region = self._judged(hits[here])
            runs = _runs(free, region.start, region.stop)
            start, stop = max(runs, key=lambda run: run[1] - run[0], default=(0, 0))
            if region.level is None and not region.ambiguous:
                doubtful.append(region)
            elif 2 * (stop - start) > region.stop - region.start:
                labelled.append(replace(region, start=start, stop=stop))
                free[start:stop] = False
            hits = hits[~here]

        unmatched = []
        for start, stop in _runs(free, 0, length):
            if stop - start >= SHORTEST_UNMATCHED or not labelled:
                inside = (r for r in doubtful if start <= (r.start + r.stop) // 2 < stop)
                unmatched.append(replace(next(inside, Region(0, 0)), start=start, stop=stop))
        return sorted(labelled + unmatched, key=lambda region: region.start)

    def _judged(self, hits: Rows) -> Region:
        """The first of `hits`, judged by its score and by how far behind other labels come."""
        best, scores = hits[0], self.matches["score"][hits]
        convincing = self.calibration.probability(scores[0], "fold") >= CONVINCING
        identities = np.nan_to_num(self.matches["identity"][hits])
        identities *= convincing & (self.matches["aligned"][hits] >= ALIKE_RESIDUES)
        confidences, level, so_far = {}, None, 1.0
        for name, groups in self.groups.items():
            rivals = groups[hits] != groups[best]
            rival = scores[rivals].max(initial=0, keepdims=True)
            if not self.identical[best] or rival[0] >= scores[0]:
                like = _LEVEL_LIKE.get(name, name)
                confidence = self.calibration.label_confidence(scores[:1], rival, like)[0]
                to_beat = max(ALIKE_IDENTITY, identities[rivals].max(initial=0) + IDENTITY_LEAD)
                so_far = min(so_far, max(confidence, ALIKE_CONFIDENCE * (identities[0] >= to_beat)))
            confidences[name] = so_far
            level = name if so_far >= self.least_confidence else level
        start, stop = self.matches["range"][best, 0].tolist()
        return Region(start, stop, best, confidences, level, level is None and bool(convincing))


def _runs(free: NDArray[np.bool_], start: int, stop: int) -> list[tuple[int, int]]:
    edges = start + np.flatnonzero(np.diff(free[start:stop], prepend=False, append=False))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))
