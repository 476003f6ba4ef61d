"""The classification table: a row for each domain of each query."""

from typing import Any

import numpy as np
import pyarrow as pa

from foldlex.domains.table import Domains
from foldlex.encoder.calibration import LEVELS
from foldlex.io.tables import TableKind, table_of
from foldlex.search.tables import HITS
from foldlex.structures.collection import MOSTLY_MASKED, Structures
from foldlex.structures.numbering import Numbering
from foldlex.structures.schema import plddt_by_residue
from foldlex.structures.skips import Cause

NO_MATCH, AMBIGUOUS = "no match", "ambiguous"  # The labels of a domain that gets none.
KNOWN, SIMILAR, NEW = "known", "similar", "new"
DISORDERED, TOO_SHORT = Cause.DISORDERED.value, Cause.TOO_SHORT.value

# What is left of a mostly masked chain is a scrap if it has fewer residues than this.
MIN_CONFIDENT_IF_MASKED = 80

EVIDENCE = ("target", "score", "evalue", "identity", "tcov", "trange")
CLASSIFICATION = TableKind(
    "classification",
    pa.schema(
        [
            ("query", pa.string()),
            ("start", pa.int32()),
            ("end", pa.int32()),
            ("range", pa.string()),
            ("label", pa.string()),
            ("level", pa.string()),
            ("confidence", pa.float32()),
            *((f"{level}_confidence", pa.float32()) for level in LEVELS),
            ("target_label", pa.string()),
            *(HITS.schema.field(name) for name in EVIDENCE),
            ("name", pa.string()),
            ("novelty", pa.string()),
            ("tm", pa.float32()),
            ("ttm", pa.float32()),
            ("length", pa.int32()),
            ("plddt", pa.float32()),
        ]
    ),
)

Row = dict[str, Any]  # Of CLASSIFICATION; a missing column is empty, and other keys are dropped.


def describe_domains(domains: Domains, chains: Structures, pieces: Structures) -> list[Row]:
    """A row for each domain, with where it lies. `pieces` are the domains, cut out."""
    rows = domains.to_table(chains).select(["structure", "range", "length"]).to_pylist()
    numbers = Numbering(pieces.table).numbers
    plddt = np.add.reduceat(plddt_by_residue(pieces.table, pieces.offsets), pieces.offsets[:-1])
    confident = chains.traces().lengths
    is_scrap = (confident < MOSTLY_MASKED * chains.lengths) & (confident < MIN_CONFIDENT_IF_MASKED)
    scraps = {chains.ids[chain] for chain in np.flatnonzero(is_scrap)}
    for n, row in enumerate(rows):
        row["is_scrap"] = row["structure"] in scraps  # All that is left of a poor prediction.
        row["query"] = row.pop("structure")
        row["start"], row["end"] = numbers[pieces.offsets[n]], numbers[pieces.offsets[n + 1] - 1]
        row["plddt"] = None if np.isnan(plddt[n]) else round(float(plddt[n]) / row["length"], 1)
    return rows


def unusable_rows(structures: Structures) -> list[Row]:
    """A query that is disordered, too short or unreadable has that cause for its label."""
    return [
        {
            "query": id_,
            "label": cause,
            "novelty": cause if cause in (DISORDERED, TOO_SHORT) else None,
        }
        for id_, cause in zip(*structures.failures(), strict=True)
    ]


def as_table(rows: list[Row]) -> pa.Table:
    """These rows as a `CLASSIFICATION` table."""
    return table_of(rows, CLASSIFICATION).select(CLASSIFICATION.schema.names)
