"""The table of hits."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.align.matching import sizes
from foldlex.index.library import Library
from foldlex.io.columns import number_column
from foldlex.io.tables import TableKind
from foldlex.search.pairs import Pairs
from foldlex.search.settings import Mode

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
REPEATS = TableKind("repeats", HITS.schema)
UNMATCHED = TableKind("unmatched", pa.schema([("query", pa.string()), ("cause", pa.string())]))


def hit_table(pairs: Pairs, queries: Library, targets: Library, mode: Mode) -> pa.Table:
    matches, calibration = pairs.matches, queries.model.calibration[mode]
    numbers = {
        "score": matches["score"],
        "evalue": pairs.evalue,
        "p_superfamily": np.maximum(calibration.superfamily_probability(matches), pairs.identical),
        "p_fold": np.maximum(calibration.probability(matches["score"], "fold"), pairs.identical),
        "cosine": matches["cosine"],
    }
    columns = {
        "identity": number_column(matches["identity"], ~np.isnan(matches["identity"])),
        "aligned": number_column(matches["aligned"], matches["aligned"] > 0),
        **{name: number_column(values) for name, values in numbers.items()},
        **_side("query", queries, pairs.query, matches["range"][:, 0]),
        **_side("target", targets, pairs.target, matches["range"][:, 1]),
    }
    return HITS.conform(pa.table(columns))


def _side(
    side: str, library: Library, members: NDArray[np.int64], ranges: NDArray[np.int32]
) -> dict[str, pa.Array]:
    numbering = library.numbering
    first, last = (
        numbering.residues(members, ranges[:, 0]),
        numbering.residues(members, ranges[:, 1] - 1),
    )
    return {
        side: library.structures.table["id"].take(number_column(members)),
        f"{side[0]}cov": number_column(
            sizes(ranges) / library.lengths[library.encoding_of[members]]
        ),
        f"{side[0]}start": number_column(numbering.numbers[first]),
        f"{side[0]}end": number_column(numbering.numbers[last]),
        f"{side[0]}len": number_column(numbering.lengths[members]),
        f"{side[0]}range": numbering.range_column(first, last),
    }
