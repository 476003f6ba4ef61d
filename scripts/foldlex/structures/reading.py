"""Read protein chains from files, folders, archives, tables and indexes."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from foldlex.core.errors import InputError
from foldlex.structures.collection import Structures
from foldlex.structures.from_tables import read_structure_table
from foldlex.structures.listing import InputFile, Inputs, Kind, PathLike, list_input_files
from foldlex.structures.members import Batch
from foldlex.structures.naming import with_unique_ids
from foldlex.structures.selection import Names, Selection
from foldlex.structures.skips import other_files

SECOND = 10**9
FINE_TICK, COARSE_TICK = SECOND // 50, 2 * SECOND  # Of file systems' clocks.


def read_structures(
    inputs: Inputs,
    *,
    chains: Names = None,
    exclude: Names = None,
    domains: PathLike | None = None,
    threads: int | None = None,
    cache: PathLike | None = None,
) -> Structures:
    """Every protein chain of `inputs`, however short, sorted by id.

    `inputs` is one path or several: structure files, folders, tar archives, Parquet tables or
    indexes. `chains` keeps only the chains so named, `exclude` leaves out ids and files that
    match shell patterns, and `domains` is a table of residue ranges to cut chains by.
    Whatever is left out is in the result's `skipped`; if that is everything, `InputError` is
    raised. With a `cache` file (.npz), the next call reads only the files that have changed.
    """
    ignored: list[str] = []
    files = list_input_files(inputs, ignored)
    return read_listed(files, Selection(chains, exclude), domains, threads, cache, ignored=ignored)


def read_listed(
    files: list[InputFile],
    selection: Selection,
    domains: PathLike | None = None,
    threads: int | None = None,
    cache: PathLike | None = None,
    parts: Sequence[Path] = (),
    ignored: Sequence[str] = (),
) -> Structures:
    """`read_structures` of listed files; those that `parts` hold unchanged are not read again."""
    if not files:
        raise _no_structure_files(ignored)
    if domains is not None:
        from foldlex.domains.table import cut_domains, read_domains

        ranges = read_domains(Path(domains))
    batch = _read_all(files, selection, threads, None if cache is None else Path(cache), parts)
    # A statement for each step, so that the residues of the one before are freed.
    batch = with_unique_ids(batch)
    batch = selection.of_chains(batch)
    batch = selection.of_ids(batch)
    if domains is not None:
        batch = cut_domains(batch, ranges)
        batch = selection.of_ids(batch)
    batch = batch.without_long_chains()
    ids = [member.id for member in batch.members]
    batch = batch.take(sorted(range(len(ids)), key=ids.__getitem__), other_files(ignored))
    return Structures.from_batch(batch)


def write_part(
    files: list[InputFile], path: Path, selection: Selection, threads: int | None = None
) -> None:
    """Read one of the lists from `split_files`, for `read_listed` to join with the others."""
    from foldlex.structures.from_files import read_files
    from foldlex.structures.parts import check_replaceable, save_part

    check_replaceable(path)
    _let_clock_pass(files)
    save_part(read_files(files, selection.excludes, threads), path, selection.patterns)


def _no_structure_files(ignored: Sequence[str]) -> InputError:
    suffixes = Counter(Path(path).suffix.lower() for path in ignored)
    others = ", ".join(f"{count:,} {suffix}" for suffix, count in suffixes.most_common(5))
    return InputError(
        "no structure files (.pdb, .ent, .cif, .bcif, or tar archives of them) in the input"
        + (f"; it has {others}" if others else "")
        + ("; name a Parquet table directly" if ".parquet" in suffixes else "")
    )


def _read_all(
    files: list[InputFile],
    selection: Selection,
    threads: int | None,
    cache: Path | None,
    parts: Sequence[Path],
) -> Batch:
    batches = [read_structure_table(file) for file in files if file.kind is Kind.TABLE]
    if others := [file for file in files if file.kind is not Kind.TABLE]:
        batches.insert(0, _read_changed(others, selection, threads, cache, parts))
    elif cache is not None and cache.exists():  # It keeps no file that is no longer an input.
        from foldlex.structures.parts import check_replaceable

        check_replaceable(cache)
        cache.unlink()
    return Batch.concatenate(batches)


def _read_changed(
    files: list[InputFile],
    selection: Selection,
    threads: int | None,
    cache: Path | None,
    paths: Sequence[Path],
) -> Batch:
    from foldlex.structures.from_files import read_files
    from foldlex.structures.parts import (
        check_replaceable,
        covered_files,
        join_parts,
        load_part,
        save_part,
    )

    if cache is None and not paths:
        return read_files(files, selection.excludes, threads).batch
    if cache is not None:
        check_replaceable(cache)
    cached = load_part(cache, selection.patterns) if cache and cache.exists() else None
    parts = list(filter(None, [*(load_part(path, selection.patterns) for path in paths), cached]))
    places = covered_files(parts)
    if changed := [file for file in files if file not in places]:
        _let_clock_pass(changed)
        places |= {file: [(len(parts), file)] for file in changed}
        parts.append(read_files(changed, selection.excludes, threads))
    whole = join_parts(parts, files, places)
    if cache is not None and whole is not cached:
        save_part(whole, cache, selection.patterns)
    return whole.batch


def _let_clock_pass(files: list[InputFile]) -> None:
    """A file that changed again within one tick, after it was read, would keep its stamps."""
    now = time.time_ns()
    ends = (
        file.ctime_ns + (FINE_TICK if file.ctime_ns % SECOND else COARSE_TICK)
        for file in files
        if file.ctime_ns <= now
    )
    time.sleep(max(0, max(ends, default=0) - now) / SECOND)
