"""Refine a chain's parsed domains by its hits to a reference.

The parser cuts as CATH does, and the reference may not. So a labelled hit that aligns across two
parsed domains joins them, and labelled hits to different parts of one parsed domain divide it.
"""

from typing import NamedTuple

import numpy as np

from foldlex.align.matches import Matches, aligned_segments, same_region
from foldlex.classify.judge import Judge, Verdict
from foldlex.core.types import Int32s, Mask, Rows
from foldlex.domains.parser import NO_DOMAIN
from foldlex.encoder.spans import as_segments, shared_residues, span_lengths
from foldlex.index.index import MIN_RESIDUES

MIN_SHARE = 0.5  # Of a domain that a hit covers, for the hit to stand for that domain.
MIN_SHARE_OF_HIT = 0.3  # A hit may claim part of a domain that holds this share of it.
MIN_REMAINDER = 80  # Residues. What hits leave of a domain is no domain of its own if shorter.
MIN_DENSITY = 0.5  # The aligned share of its residues, for a hit that is to join domains.
SAME_DOMAIN = 0.9  # The share of the longer that a span and a parsed domain have in common.
JOINING_LEAD = 0.05  # In score, that such a hit needs over a domain's own hit to a whole target.


class Region(NamedTuple):
    """One refined domain of a chain."""

    residues: Mask  # Among the chain's confident ones.
    verdict: Verdict


def refine_domains(domains: Int32s, rows: Rows, matches: Matches, judge: Judge) -> list[Region]:
    """The regions of one chain, in the order of their first residues.

    `domains` has each residue's parsed domain, or NO_DOMAIN; a chain with none is taken whole.
    `rows` are its hits, best first, and `matches` theirs.
    """
    if (domains == NO_DOMAIN).all():
        domains = np.zeros_like(domains)
    owner = np.full(len(domains), -1)  # Each residue's place in `verdicts`.
    verdicts = _claim(domains, owner, rows, matches, judge)
    for domain in range(domains.max() + 1):
        inside = domains == domain
        free, claimed = np.flatnonzero(inside & (owner < 0)), np.flatnonzero(inside & (owner >= 0))
        if not len(claimed) or len(free) >= max(MIN_REMAINDER, MIN_SHARE * inside.sum()):
            owner[free] = len(verdicts)
            verdicts.append(Verdict())
        else:  # Each goes with the nearest claimed residue along the chain.
            nearest = np.searchsorted((claimed[1:] + claimed[:-1]) / 2, free)
            owner[free] = owner[claimed[nearest]]
    regions = [Region(owner == number, verdict) for number, verdict in enumerate(verdicts)]
    return sorted(regions, key=lambda region: region.residues.argmax())


def _claim(
    domains: Int32s, owner: Rows, rows: Rows, matches: Matches, judge: Judge
) -> list[Verdict]:
    """Let the best hit claim its residues in `owner`, then the best elsewhere, and so on."""
    sizes, verdicts = np.bincount(domains + 1)[1:], list[Verdict]()
    waiting, segments = np.arange(len(rows)), aligned_segments(matches)[:, 0]
    while len(waiting):
        best = waiting[0]
        covered = np.zeros(len(domains), bool)
        for start, stop in segments[best].tolist():
            covered[start:stop] = True
        shares = np.bincount(domains[covered] + 1, minlength=len(sizes) + 1)[1:]
        touched = (shares >= MIN_SHARE * sizes) | (shares >= MIN_SHARE_OF_HIT * covered.sum())
        wanted = covered & np.isin(domains, np.flatnonzero(touched))
        if (
            touched.sum() > 1
            and not judge.is_identical[rows[best]]
            and (
                matches["aligned"][best]
                < MIN_DENSITY * wanted.sum()  # It only strings bits together.
                or _stand_alone(domains, np.flatnonzero(touched), matches, matches["score"][best])
            )
        ):
            waiting = waiting[1:]
            continue
        is_here = same_region(segments[waiting], segments[best])
        verdict = judge.verdict(rows[waiting[is_here]])
        claim = wanted & (owner < 0)
        if verdict.level and claim.sum() >= max(MIN_RESIDUES, covered.sum() / 2):
            owner[claim] = len(verdicts)
            verdicts.append(verdict)
        waiting = waiting[~is_here]
    return verdicts


def _stand_alone(domains: Int32s, chosen: Rows, matches: Matches, joint_score: float) -> bool:
    """Whether each `chosen` domain matches a whole target about as well as they do together.

    So the two halves of an scFv stay apart, though SCOPe lists some such chains as one domain.
    """
    is_whole_target = matches["span_number"][:, 1] == 0
    rivals = matches[is_whole_target & (matches["score"] >= joint_score - JOINING_LEAD)]
    spans = rivals["span"][:, 0]

    def has_own_hit(domain: int) -> bool:
        own = as_segments(domains == domain)
        longer = np.maximum(span_lengths(spans), span_lengths(own))
        return bool((shared_residues(spans, own) >= SAME_DOMAIN * longer).any())

    return all(map(has_own_hit, chosen.tolist()))
