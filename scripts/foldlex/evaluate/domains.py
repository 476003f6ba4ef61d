"""Measure a table of domains against chains whose domains are known."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.types import Float64s, Mask, PathLike, Rows
from foldlex.domains.ranges import locate_ranges, read_ranges
from foldlex.domains.table import Domains
from foldlex.evaluate.hits import EVALUATION
from foldlex.io.columns import ragged_values
from foldlex.io.outputs import check_outputs
from foldlex.io.tables import PARQUET_SUFFIXES, open_parquet, read_parquet, table_of, write_table
from foldlex.structures.collection import Structures
from foldlex.structures.listing import files_behind
from foldlex.structures.schema import chains_from_table

log = logging.getLogger(__name__)

CORRECT_OVERLAP = 0.8  # A found domain is right from this intersection over union with a true one.


class KnownDomains(NamedTuple):
    """Chains with their true domains."""

    structures: Structures
    numbers: Rows  # (residues,) each one's domain within its chain, or 0 for none
    coarse: Mask  # (chains,) whether the boundaries are SCOPe's kind rather than CATH's


def holds_known_domains(path: Path) -> bool:
    """Whether a table has a list of domain numbers in each row, as `read_known_domains` needs."""
    if path.suffix.lower() not in PARQUET_SUFFIXES:
        return False
    with open_parquet(path) as file:
        return any(f.name == "domain" and pa.types.is_nested(f.type) for f in file.schema_arrow)


def read_known_domains(path: PathLike, where: Mapping[str, str] | None = None) -> KnownDomains:
    """The rows that meet `where` of a Parquet table with `id`, `sequence`, `ca` and `domain`.

    `domain` lists a number for each residue, with 0 for none. The column `coarse` is optional.
    """
    table = read_parquet(Path(path))
    for name, value in (where or {}).items():
        if name not in table.column_names:
            raise InputError(f"{path} has no column '{name}', only {', '.join(table.column_names)}")
        meets = [str(cell).casefold() == str(value).casefold() for cell in table[name].to_pylist()]
        table = table.filter(pa.array(meets, pa.bool_()))
        if not len(table):
            raise InputError(f"{path} has no chain left with {name}={value}")
    try:
        numbers, counts = ragged_values(table["domain"].cast(pa.list_(pa.int64())), np.int64)
        coarse = np.zeros(len(table), bool)
        if "coarse" in table.column_names:
            coarse = table["coarse"].cast(pa.bool_()).fill_null(False).to_numpy()
    except (KeyError, pa.ArrowException) as error:
        raise InputError(
            f"{path} needs a column 'domain' that lists a whole number for each residue, with 0"
            " for none; its column 'coarse', if it has one, is true or false"
        ) from error
    chains = chains_from_table(table, str(path))
    if chains.skips:
        raise InputError(f"{path}: the chain {chains.skips[0].id}: {chains.skips[0].detail}")
    structures = Structures.from_chains(chains)
    if not len(structures) or len(set(structures.ids)) < len(structures):
        raise InputError(f"{path} needs one row for each chain, with an id of its own")
    if len(wrong := np.flatnonzero(counts != structures.lengths)):
        raise InputError(
            f"{path}: the chain {structures.ids[wrong[0]]} has {counts[wrong[0]]} domain numbers"
            f" for {structures.lengths[wrong[0]]} residues with coordinates"
        )
    return KnownDomains(structures, np.maximum(numbers, 0), coarse)


def overlap_matrix(true: Rows, found: Rows) -> tuple[Float64s, Rows]:
    """The intersection over union of each true domain with each found one, and the true sizes.

    Both arguments number the residues of one chain by domain, with 0 for none.
    """
    in_true = true[:, None] == np.unique(true[true > 0])
    in_found = found[:, None] == np.unique(found[found > 0])
    shared, sizes = in_true.T.astype(np.float64) @ in_found, in_true.sum(axis=0)
    return shared / (sizes[:, None] + in_found.sum(axis=0) - shared), sizes


def chain_overlap(true: Rows, found: Rows) -> float:
    """The mean intersection over union, by domain size, with each true domain paired to one found.

    >>> chain_overlap(np.array([1, 1, 1, 2]), np.array([5, 5, 5, 5]))
    0.5625
    """
    from scipy.optimize import linear_sum_assignment

    overlaps, sizes = overlap_matrix(true, found)
    weighted = overlaps * sizes[:, None]
    return float(weighted[linear_sum_assignment(weighted, maximize=True)].sum() / sizes.sum())


@dataclass(frozen=True)
class DomainEvaluation:
    """How well found domains agree with true ones. Each array has an entry for each chain."""

    ids: list[str]
    overlap: Float64s
    true_count: Rows
    found_count: Rows

    def summary_rows(self) -> list[tuple[str, str, float, int]]:
        """The measure, the kind of chain, the mean and the number of chains."""
        kinds = {"multi-domain": self.true_count > 1, "one domain": self.true_count == 1}
        measures = {"overlap": self.overlap, "right count": self.true_count == self.found_count}
        return [
            (measure, kind, float(values[rows].mean()) if rows.any() else np.nan, int(rows.sum()))
            for measure, values in measures.items()
            for kind, rows in kinds.items()
        ]


def evaluate_domains(
    found: PathLike | Domains,
    known: PathLike,
    *,
    where: Mapping[str, str] | None = None,
    output: PathLike | None = None,
) -> DomainEvaluation:
    """Measure `found`, any table that ``--domains`` takes, against `read_known_domains` of `known`.

    A chain for which nothing was found has an overlap of 0. `output` gets the summary as a table.
    """
    check_outputs([output], inputs=files_behind(found, known))
    structures, true, _ = read_known_domains(known, where)
    if not isinstance(found, Domains):
        found = locate_ranges(read_ranges(Path(found)), structures)
    ids = set(structures.ids)
    found = found.take(row for row, parent in enumerate(found.parents) if parent in ids)
    if not len(found):
        raise InputError(f"no domain lies on a chain of {known}, such as {structures.ids[0]}")
    if missing := sorted(ids - set(found.parents)):
        log.warning("No domain is given for %s chains, such as %s", f"{len(missing):,}", missing[0])
    numbers = residue_domains(structures, found)
    chains = {
        id_: (true[start:stop], numbers[start:stop])
        for id_, (start, stop) in zip(structures.ids, pairwise(structures.offsets), strict=True)
        if true[start:stop].any()
    }
    result = compare_numbers(chains)
    if output:
        rows = [
            dict(zip(EVALUATION.schema.names, row, strict=True)) for row in result.summary_rows()
        ]
        write_table(table_of(rows, EVALUATION), Path(output), EVALUATION)
    return result


def residue_domains(structures: Structures, domains: Domains) -> Rows:
    """The number of each residue's domain, counted from 1 through all chains, or 0 for none."""
    numbers = np.zeros(structures.offsets[-1], np.int64)
    residues, offsets = domains.residues(structures)
    numbers[residues] = np.repeat(np.arange(len(domains)) + 1, np.diff(offsets))
    return numbers


def compare_numbers(chains: Mapping[str, tuple[Rows, Rows]]) -> DomainEvaluation:
    """The evaluation of each chain's true and found domain numbers, by its id."""
    counts = [
        [np.count_nonzero(np.unique(numbers)) for numbers in pair] for pair in chains.values()
    ]
    overlap = np.array([chain_overlap(*pair) for pair in chains.values()])
    return DomainEvaluation(list(chains), overlap, *np.array(counts, np.int64).reshape(-1, 2).T)
