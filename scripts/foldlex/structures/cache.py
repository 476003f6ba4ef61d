"""The reading cache: what some files gave, kept so that they need not be read again.

One format serves the user's ``--cache`` and the parts in which the workflow reads. It holds the
chains as the files give them, before ids are settled and before any choice of chains or domains.
"""

import json
import logging
import time
import zipfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from foldlex.core.errors import InputError
from foldlex.core.types import PathLike, Rows
from foldlex.io.arrays import read_arrays, write_arrays
from foldlex.io.mapped import Overflow
from foldlex.structures.borrowing import BorrowingCache, residue_digests, with_borrowed_residues
from foldlex.structures.chains import ChainInfo, Chains, Origin, Residues
from foldlex.structures.files import Part, read_files
from foldlex.structures.listing import InputFile
from foldlex.structures.manifests import files_from_json
from foldlex.structures.selection import Selection
from foldlex.structures.settings import ReadSettings
from foldlex.structures.skips import Cause, Skip

log = logging.getLogger(__name__)

# Raise it whenever a file would be read differently, or the layout of a part changes.
READER_VERSION = 4

SECOND = 10**9  # In nanoseconds.
FINE_TICK, COARSE_TICK = SECOND // 50, 2 * SECOND  # Of file systems' clocks.

# For each file, its shares in order, each with the number of the part that holds it.
Holders: TypeAlias = dict[InputFile, list[tuple[int, InputFile]]]

Cache: TypeAlias = PathLike | BorrowingCache | None


def read_changed(
    files: list[InputFile],
    selection: Selection,
    threads: int | None,
    cache: Cache,
    saved_parts: Sequence[Path] = (),
) -> Chains:
    """The chains of `files`, opening only those that neither `cache` nor a part holds unchanged.

    Afterwards `cache` holds exactly `files`. If there are none, it is deleted.
    """
    borrowing = cache if isinstance(cache, BorrowingCache) else None
    path = cache.path if isinstance(cache, BorrowingCache) else Path(cache) if cache else None
    if path is not None:
        _check_replaceable(path)
        if not files:
            path.unlink(missing_ok=True)
    if not files or not (path or saved_parts):
        return read_files(files, selection, threads).chains
    cached = _load(path, selection, borrowing) if path and path.exists() else None
    loaded, overflow = (_load(saved, selection) for saved in saved_parts), Overflow()
    parts = [part.kept_in(overflow) for part in loaded if part is not None]
    if cached is not None:
        parts.append(cached)
    holders = _holders(parts)
    if changed := [file for file in files if file not in holders]:
        _let_clock_pass(changed)
        holders |= {file: [(len(parts), file)] for file in changed}
        parts.append(read_files(changed, selection, threads))
    whole = _join(parts, files, holders)
    if path is not None and whole is not cached:
        _save(whole, path, selection, borrows=borrowing is not None)
    return whole.chains


def write_part(
    files: list[InputFile], path: Path, settings: ReadSettings, threads: int | None = None
) -> None:
    """Read one of the lists from `split_files`, for `read_changed` to join with the others."""
    _check_replaceable(path)
    _let_clock_pass(files)
    selection = Selection(settings)
    _save(read_files(files, selection, threads), path, selection)


def _let_clock_pass(files: list[InputFile]) -> None:
    """A file that changed again within one tick, after it was read, would keep its stamps."""
    now = time.time_ns()
    ends = (
        file.ctime_ns + (FINE_TICK if file.ctime_ns % SECOND else COARSE_TICK)
        for file in files
        if file.ctime_ns <= now
    )
    time.sleep(max(0, max(ends, default=0) - now) / SECOND)


def _holders(parts: Sequence[Part]) -> Holders:
    """Where to find each file that `parts` hold whole. An unreadable one is tried again."""
    held: dict[InputFile, int] = {}
    for number, part in enumerate(parts):
        skips = zip(part.skip_files, part.chains.skips, strict=True)
        unreadable = {index for index, skip in skips if skip.cause == Cause.UNREADABLE}
        held |= {file: number for index, file in enumerate(part.files) if index not in unreadable}
    holders = {}
    for file, number in held.items():
        if file.shares == 1:
            holders[file] = [(number, file)]
        elif file.share == 0:
            shares = [file._replace(share=share) for share in range(file.shares)]
            if all(share in held for share in shares):
                holders[file._replace(shares=1)] = [(held[share], share) for share in shares]
    return holders


def _join(parts: Sequence[Part], files: list[InputFile], holders: Holders) -> Part:
    """One part that holds `files`, in their order."""
    if len(parts) == 1 and parts[0].files == files:
        return parts[0]
    wanted = [(index, holder) for index, file in enumerate(files) for holder in holders[file]]
    rank_of = {holder: rank for rank, (_, holder) in enumerate(wanted)}
    file_of_rank = np.array([index for index, _ in wanted], int)
    chain_ranks, skip_ranks = [], []
    for number, part in enumerate(parts):
        ranks = np.array([rank_of.get((number, file), -1) for file in part.files], int)
        chain_ranks.append(ranks[part.chain_files])
        skip_ranks.append(ranks[part.skip_files])

    def ordered(ranks: Rows) -> tuple[list[int], list[int]]:
        """The wanted rows by their rank, and the file of each."""
        rows = np.flatnonzero(ranks >= 0)
        rows = rows[np.argsort(ranks[rows], kind="stable")]
        return rows.tolist(), file_of_rank[ranks[rows]].tolist()

    chain_rows, chain_files = ordered(np.concatenate(chain_ranks))
    skip_rows, skip_files = ordered(np.concatenate(skip_ranks))
    info = [each for part in parts for each in part.chains.info]
    skips = [skip for part in parts for skip in part.chains.skips]
    chains = Chains(
        [info[row] for row in chain_rows],
        Residues.pick([part.chains.residues for part in parts], chain_rows),
        [skips[row] for row in skip_rows],
    )
    return Part(files, chains, chain_files, skip_files)


def _check_replaceable(path: Path) -> None:
    """Refuse a name that is no part's, and a sound .npz file that holds something else."""
    if path.suffix != ".npz":
        raise InputError(f"{path}: the name must end in .npz")
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except (OSError, zipfile.BadZipFile, ValueError, RuntimeError):
        return
    if {"record.npy", "insertion_codes.npy"}.isdisjoint(names):
        raise InputError(f"{path} holds something else; choose another name")


def _save(part: Part, path: Path, selection: Selection, *, borrows: bool = False) -> None:
    record = {
        "made_by": _made_by(selection),
        "files": part.files,
        "info": part.chains.info,
        "skips": part.chains.skips,
        "chain_files": part.chain_files,
        "skip_files": part.skip_files,
    }
    text = np.frombuffer(json.dumps(record).encode(), np.uint8)
    residues = part.chains.residues
    arrays = {"digests": residue_digests(residues)} if borrows else vars(residues)
    write_arrays(path, {"record": text, **arrays}, compress=borrows)


def _load(path: Path, selection: Selection, borrowing: BorrowingCache | None = None) -> Part | None:
    """None if it is damaged, or was made with other settings or by another reader."""
    try:
        arrays = read_arrays(path)
        record = json.loads(arrays.pop("record").tobytes())
        if record["made_by"] != _made_by(selection):
            return None
        info = [ChainInfo._make((*row[:-1], Origin(*row[-1]))) for row in record["info"]]
        residues = Residues.empty() if borrowing else Residues(**arrays)
        chains = Chains(info, residues, [Skip(*row) for row in record["skips"]])
        files = files_from_json(record["files"])
        part = Part(files, chains, record["chain_files"], record["skip_files"])
        return (
            with_borrowed_residues(part, arrays["digests"], borrowing.lender) if borrowing else part
        )
    except (InputError, OSError, ValueError, KeyError, TypeError):
        log.warning("%s is damaged; reading its files again", path)
        return None


def _made_by(selection: Selection) -> dict[str, Any]:
    """All that decides what a file gives, besides its content."""
    import gemmi  # Reading PDB files without a cache does not need it.

    return {
        "reader": READER_VERSION,
        "gemmi": gemmi.__version__,  # type: ignore[attr-defined]
        "foldcomp": find_spec("foldcomp") is not None,
        "excluded": selection.patterns,
        "all_models": selection.all_models,
        "assembly": selection.assembly,
    }
