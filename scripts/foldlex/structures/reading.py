"""Read protein chains from files, folders, archives, tables and indexes."""

import logging
from collections import Counter
from pathlib import Path

from foldlex.errors import InputError
from foldlex.structures.collection import Structures
from foldlex.structures.from_tables import read_structure_table
from foldlex.structures.listing import Inputs, Kind, PathLike, list_input_files
from foldlex.structures.members import Batch
from foldlex.structures.naming import with_unique_ids
from foldlex.structures.selection import Names, Selection

log = logging.getLogger(__name__)


def read_structures(
    inputs: Inputs,
    *,
    chains: Names = None,
    exclude: Names = None,
    domains: PathLike | None = None,
    threads: int | None = None,
) -> Structures:
    """Every protein chain of `inputs`, however short, sorted by id.

    `inputs` is one path or several: structure files, folders, tar archives, Parquet tables or
    indexes. `chains` keeps only the chains so named, `exclude` leaves out ids and files that
    match shell patterns, and `domains` is a table of residue ranges to cut chains by.
    Whatever is left out is in the result's `skipped`; if that is everything, `InputError` is
    raised.
    """
    selection = Selection(chains, exclude)
    if domains is not None:
        from foldlex.structures.domains import cut_domains, read_domains

        ranges = read_domains(Path(domains))
    batch = with_unique_ids(_read_all(inputs, selection, threads))
    batch = selection.of_ids(selection.of_chains(batch))
    if domains is not None:
        batch = selection.of_ids(cut_domains(batch, ranges))
    batch = batch.without_long_chains()
    ids = [member.id for member in batch.members]
    return Structures.from_batch(batch.take(sorted(range(len(ids)), key=ids.__getitem__)))


def _read_all(inputs: Inputs, selection: Selection, threads: int | None) -> Batch:
    ignored: Counter[str] = Counter()
    files = list_input_files(inputs, ignored)
    others = ", ".join(f"{count:,} {suffix}" for suffix, count in ignored.most_common(5))
    if not files:
        raise InputError(
            "no structure files (.pdb, .ent, .cif, .bcif, or tar archives of them) in the input"
            + (f"; it has {others}" if others else "")
            + ("; name a Parquet table directly" if ".parquet" in ignored else "")
        )
    if others:
        log.info("Passed over files that are not structures: %s", others)
    batches: list[Batch] = []
    if structure_files := [file for file in files if file.kind is not Kind.TABLE]:
        from foldlex.structures.from_files import read_files

        batches += read_files(structure_files, selection.excludes, threads)
    batches += [read_structure_table(file) for file in files if file.kind is Kind.TABLE]
    return Batch.concatenate(batches)
