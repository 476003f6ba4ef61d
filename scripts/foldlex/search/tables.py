"""The tables of a search: hits, their optional columns, and the tables beside them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldlex.align.matches import Matches, aligned_parts, is_permuted
from foldlex.core.ragged import offsets_of
from foldlex.core.types import Mask, Rows
from foldlex.encoder.calibration import evidence_of
from foldlex.encoder.spans import Segments
from foldlex.index.index import Index
from foldlex.io.columns import number_column, ragged_column, text_column
from foldlex.io.tables import TableKind
from foldlex.search.hits import Hits, pair_traits

if TYPE_CHECKING:
    from foldlex.search.alignments import HitAlignments

HITS = TableKind(
    "hits",
    pa.schema(
        [
            ("query", pa.string()),
            ("target", pa.string()),
            ("score", pa.float32()),
            ("evalue", pa.float64()),
            *((name, pa.float32()) for name in ("p_superfamily", "p_fold", "qcov", "tcov")),
            ("identity", pa.float32()),
            ("aligned", pa.int32()),
            ("cosine", pa.float32()),
            *((name, pa.int32()) for name in ("qstart", "qend", "tstart", "tend", "qlen", "tlen")),
            ("qrange", pa.string()),
            ("trange", pa.string()),
        ]
    ),
)
REPEATS = TableKind(
    "repeats",
    HITS.schema,
    further=(
        "[qt]tm*",
        "tm_aligned",
        "rmsd",
        "lddt",
        "rotation",
        "translation",
        "[qt]aln",
        "neighbours",
        "permuted",
    ),
)
UNMATCHED = TableKind(
    "unmatched", pa.schema([("query", pa.string()), ("cause", pa.string())]), further=()
)


def hit_table(hits: Hits) -> pa.Table:
    """The usual columns, for every row of `hits`."""
    matches, calibration = hits.matches, hits.calibration
    traits = pair_traits(hits.queries, hits.targets, matches)
    p_superfamily = calibration.superfamily_probability(matches, traits)
    p_fold = calibration.probability(evidence_of(matches), "fold")
    columns = {
        "score": number_column(matches["score"]),
        "evalue": number_column(hits.evalue),
        "p_superfamily": number_column(np.where(hits.is_identical, 1, p_superfamily)),
        "p_fold": number_column(np.where(hits.is_identical, 1, p_fold)),
        "identity": number_column(matches["identity"], ~np.isnan(matches["identity"])),
        "aligned": number_column(matches["aligned"], matches["aligned"] > 0),
        "cosine": number_column(matches["cosine"]),
        **_side_columns(hits.queries, hits.query, matches, 0),
        **_side_columns(hits.targets, hits.target, matches, 1),
    }
    return HITS.conform(pa.table(columns))


def unmatched_table(
    ids: Sequence[str],
    finds_itself: Mask,
    finds_others: Mask,
    failures: tuple[list[str], list[str]],
) -> pa.Table:
    """The queries that found nothing else, and then the ids and causes of the `failures`."""
    alone, (failed_ids, failed_causes) = np.flatnonzero(~finds_others).tolist(), failures
    queries = [ids[query] for query in alone] + failed_ids
    causes = ["only itself" if finds_itself[query] else "no hit" for query in alone] + failed_causes
    return pa.table([text_column(queries), text_column(causes)], schema=UNMATCHED.schema)


def with_last_columns(table: pa.Table, hits: Hits) -> pa.Table:
    """`table` with what the neighbours add to each score, and the mark of a permutation."""
    table = table.append_column("neighbours", number_column(hits.matches["neighbours"]))
    flags = number_column(is_permuted(hits.matches).view(np.uint8))
    return table.append_column("permuted", flags.cast(pa.bool_()))


def with_measures(table: pa.Table, alignments: "HitAlignments") -> pa.Table:
    """`table` with the TM-scores, RMSD, lDDT and superposition of its hits."""
    best, lddt = alignments.superposed, alignments.lddt
    permuted, permuted_tm = is_permuted(alignments.hits.matches), np.zeros_like(best.tm)
    permuted_tm[permuted] = alignments.superposed_permutations.tm
    transform, rows = best.transform, np.arange(len(table) + 1)
    columns = {
        "qtm": number_column(best.tm[:, 0]),
        "ttm": number_column(best.tm[:, 1]),
        "rmsd": number_column(best.rmsd),
        "lddt": number_column(lddt, ~np.isnan(lddt)),
        "rotation": ragged_column(transform[:, :, :3].ravel(), 9 * rows),
        "translation": ragged_column(transform[:, :, 3].ravel(), 3 * rows),
        "tm_aligned": number_column(best.counts.astype(np.int32)),
        "qtm_confident": number_column(alignments.confident_tm[:, 0]),
        "ttm_confident": number_column(alignments.confident_tm[:, 1]),
        "qtm_permuted": number_column(permuted_tm[:, 0], permuted),
        "ttm_permuted": number_column(permuted_tm[:, 1], permuted),
    }
    for name, column in columns.items():
        table = table.append_column(name, column)
    return table


def with_aligned_sequences(table: pa.Table, alignments: "HitAlignments") -> pa.Table:
    """`table` with `qaln` and `taln`."""
    (columns, offsets), hits = alignments.columns, alignments.hits
    for residues, name, index in zip(
        columns.T, ("qaln", "taln"), (hits.queries, hits.targets), strict=True
    ):
        text = np.where(residues < 0, np.uint8(ord("-")), index.numbering.letters[residues])
        table = table.append_column(name, ragged_column(text, offsets))
    return table


def _side_columns(index: Index, members: Rows, matches: Matches, side: int) -> dict[str, pa.Array]:
    name = ("query", "target")[side]
    numbering, ranges, prefix = index.numbering, matches["range"][:, side], name[0]
    first = numbering.residues(members, ranges[:, 0])
    last = numbering.residues(members, ranges[:, 1] - 1)
    return {
        name: index.structures.table["id"].take(number_column(members)),
        f"{prefix}cov": number_column(matches["covered"][:, side] / index.lengths[members]),
        f"{prefix}start": number_column(numbering.numbers[first]),
        f"{prefix}end": number_column(numbering.numbers[last]),
        f"{prefix}len": number_column(numbering.lengths[members]),
        f"{prefix}range": range_column(index, members, aligned_parts(matches, side)),
    }


def range_column(index: Index, members: Rows, segments: Segments) -> pa.Array:
    """Text such as ``27A..140`` for a span of each member, with commas between its segments."""
    used = segments[..., 0] < segments[..., 1]
    row, (starts, stops) = np.nonzero(used)[0], segments[used].T
    numbering = index.numbering
    first, last = (numbering.residues(members[row], ends) for ends in (starts, stops - 1))
    texts = numbering.range_column(first, last)
    if len(row) == len(members):
        return texts
    offsets = number_column(offsets_of(np.bincount(row)).astype(np.int32))
    return pc.binary_join(pa.ListArray.from_arrays(offsets, texts), text_column([","])[0])
