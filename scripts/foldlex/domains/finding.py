"""`find_domains`: from any input to the table of its domains."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from foldlex.core.types import Float64s, PathLike
from foldlex.domains.model import ParserModel, ParserSource, load_parser
from foldlex.domains.parser import MIN_DOMAIN_LENGTH, parse_with_confidence
from foldlex.domains.reading import read_structures
from foldlex.domains.table import DOMAINS, Domains
from foldlex.io.columns import number_column
from foldlex.io.tables import TableKind, write_table
from foldlex.structures.collection import Structures
from foldlex.structures.schema import SKIPPED, checked_skipped_path, plddt_by_residue
from foldlex.structures.skips import Cause
from foldlex.structures.sources import Source

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

FOUND_DOMAINS = TableKind(
    DOMAINS.name,
    pa.schema([*DOMAINS.schema, ("confidence", pa.float64()), ("plddt", pa.float64())]),
)


@dataclass(frozen=True)
class FoundDomains:
    """What `find_domains` found. Every chain is in `table` or in `skipped`."""

    domains: Domains  # Valid as the `domains` of `read_structures`.
    table: pa.Table  # A row for each domain.
    skipped: pa.Table  # The inputs that were left out, and the chains without a domain.
    model: str  # The parser's id.

    def __len__(self) -> int:
        return len(self.domains)

    def __repr__(self) -> str:
        return f"<FoundDomains: {len(self):,} domains, {self.skipped.num_rows:,} skipped>"

    def to_frame(self) -> "pd.DataFrame":
        """`table` as a data frame."""
        return self.table.to_pandas()

    def write(self, path: PathLike, skipped: PathLike | None = None) -> None:
        """Write `table` as Parquet, TSV or CSV, and `skipped` beside it or to a path of its own."""
        path = Path(path)
        skipped = checked_skipped_path(path, Path(skipped) if skipped else None)
        write_table(self.table, path, FOUND_DOMAINS, {"model": self.model})
        write_table(self.skipped, skipped, SKIPPED)


def find_domains(
    structures: Source, *, model: ParserSource = None, threads: int | None = None, **reading: Any
) -> FoundDomains:
    """Divide each chain into domains, leaving out linkers and whatever is not folded.

    `structures` and the further keywords are those of `read_structures`. `model` is a parser from
    `train_parser`, or its file.
    """
    parser = load_parser(model)
    chains = read_structures(structures, threads=threads, **reading)
    parts, tables = zip(*(_parsed(each, parser, threads) for each in chains.batches()), strict=True)
    domains = Domains.concatenate(parts)
    return FoundDomains(domains, pa.concat_tables(tables), _skipped(chains, domains), parser.id)


def _parsed(
    chains: Structures, parser: ParserModel, threads: int | None
) -> tuple[Domains, pa.Table]:
    domains, confidence = parse_with_confidence(chains, parser, threads)
    plddt = _mean_plddt(chains, domains)
    table = domains.to_table(chains)
    table = table.append_column("confidence", number_column(confidence.astype(np.float64).round(3)))
    return domains, table.append_column("plddt", number_column(plddt.round(1), ~np.isnan(plddt)))


def _mean_plddt(structures: Structures, domains: Domains) -> Float64s:
    residues, offsets = domains.residues(structures)
    plddt = plddt_by_residue(structures.table, structures.offsets)[residues]
    return np.add.reduceat(plddt, offsets[:-1]) / np.diff(offsets)


def _skipped(structures: Structures, domains: Domains) -> pa.Table:
    parents = set(domains.parents)
    rest = structures.take([id_ not in parents for id_ in structures.ids])
    if len(rest):
        examples = ", ".join(rest.ids[:3])
        log.warning("No domain in %s of the chains, such as %s", f"{len(rest):,}", examples)
    rest = rest.require_length(MIN_DOMAIN_LENGTH, quiet=True)
    detail = f"no part of {MIN_DOMAIN_LENGTH} residues or more is compactly folded"
    return rest.skip(np.ones(len(rest), bool), lambda _: (Cause.DISORDERED, detail)).skipped
