"""The multiple alignments and trees of the largest families, as ``foldlex align`` makes them."""

from typing import Any

import numpy as np

from foldlex.core.parallel import thread_map
from foldlex.core.types import Rows
from foldlex.report.atlas import Atlas
from foldlex.report.columns import Ids

MIN_MEMBERS = 3  # Two have no tree, and their superposition is among their hits.
# These keep the alignments within a few seconds, and each picture legible.
MAX_FAMILIES = 30
MAX_MEMBERS = 20
MAX_LENGTH = 1_200
MAX_RESIDUES = 60_000


def family_alignments(atlas: Atlas) -> list[dict[str, Any]]:
    """For ``static/alignments.js``: each family's code, the members aligned, and the files."""
    index = atlas.run.index
    if not index or not atlas.levels:
        return []
    member_of = Ids(index.structures.ids).rows_of(atlas.ids.names)
    families = _chosen_members(atlas, member_of)
    if not families:
        return []
    from foldlex.msa.alignment import align_structures  # Only a run with families needs it.

    def aligned(code: int) -> dict[str, Any]:
        alignment = align_structures(index.take(member_of[families[code]]), threads=1)
        return {
            "code": code,
            "members": atlas.ids.rows_of(alignment.ids).tolist(),
            "fasta": alignment.fasta,
            "newick": alignment.newick + "\n",
            "svg": alignment.svg(),
        }

    return list(thread_map(aligned, list(families), atlas.run.threads))


def _chosen_members(atlas: Atlas, member_of: Rows) -> dict[int, Rows]:
    """By each family's code, its representative and others spread evenly over their lengths."""
    level, lengths = next(iter(atlas.levels.values())), atlas.lengths
    codes = np.where((member_of >= 0) & (lengths <= MAX_LENGTH), level.codes, -1)
    sizes, families, residues = np.bincount(codes[codes >= 0]), {}, 0
    for code in np.flatnonzero(sizes >= MIN_MEMBERS)[:MAX_FAMILIES].tolist():
        rows = np.flatnonzero(codes == code)
        if len(rows) > MAX_MEMBERS:
            is_head = rows == level.representatives[code]
            others = rows[~is_head][np.argsort(lengths[rows[~is_head]], kind="stable")]
            parts = np.array_split(others, MAX_MEMBERS - is_head.sum())
            rows = np.concatenate([rows[is_head], [part[len(part) // 2] for part in parts]])
        residues += lengths[rows].sum()
        if residues > MAX_RESIDUES:
            break
        families[code] = rows
    return families
