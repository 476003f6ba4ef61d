"""What some files gave before ids were settled, kept so that they need not be read again."""

import json
import logging
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from foldlex.core.errors import InputError
from foldlex.io.arrays import read_arrays, write_arrays
from foldlex.structures.listing import InputFile
from foldlex.structures.manifests import files_from_json
from foldlex.structures.members import Batch, Member, Source
from foldlex.structures.residues import Residues
from foldlex.structures.skips import Cause, Skip
from foldlex.workflow.digests import source_digest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Part:
    """Each member and skip of `batch` comes from the one of `files` that its owner numbers."""

    files: list[InputFile]
    batch: Batch
    member_owners: list[int]
    skip_owners: list[int]

    def settled_files(self) -> list[InputFile]:
        """Those that would give the same if they were read again."""
        skips = zip(self.skip_owners, self.batch.skips, strict=True)
        unreadable = {owner for owner, skip in skips if skip.cause == Cause.UNREADABLE}
        return [file for owner, file in enumerate(self.files) if owner not in unreadable]


def covered_files(parts: Sequence[Part]) -> dict[InputFile, list[tuple[int, InputFile]]]:
    """For each file that `parts` hold whole, its shares in order and the part that has each."""
    held = {file: number for number, part in enumerate(parts) for file in part.settled_files()}
    covered = {}
    for file, number in held.items():
        if file.shares == 1:
            covered[file] = [(number, file)]
        elif file.share == 0:
            shares = [file._replace(share=share) for share in range(file.shares)]
            if all(share in held for share in shares):
                covered[file._replace(shares=1)] = [(held[share], share) for share in shares]
    return covered


def join_parts(
    parts: Sequence[Part],
    files: list[InputFile],
    places: dict[InputFile, list[tuple[int, InputFile]]],
) -> Part:
    """`files` in order, each taken from the `places` that `covered_files` describes."""
    if len(parts) == 1 and parts[0].files == files:
        return parts[0]
    wanted = [(owner, place) for owner, file in enumerate(files) for place in places[file]]
    rank_of = {place: rank for rank, (_, place) in enumerate(wanted)}
    owners = np.array([owner for owner, _ in wanted], int)
    member_ranks, skip_ranks = [], []
    for number, part in enumerate(parts):
        ranks = np.array([rank_of.get((number, file), -1) for file in part.files], int)
        member_ranks.append(ranks[part.member_owners])
        skip_ranks.append(ranks[part.skip_owners])

    def ordered(ranks_by_part: list[np.ndarray]) -> tuple[list[int], list[int]]:
        ranks = np.concatenate(ranks_by_part)
        rows = np.argsort(ranks, kind="stable")[np.count_nonzero(ranks < 0) :]
        return rows.tolist(), owners[ranks[rows]].tolist()

    (rows, member_owners), (skip_rows, skip_owners) = ordered(member_ranks), ordered(skip_ranks)
    members = [member for part in parts for member in part.batch.members]
    skips = [skip for part in parts for skip in part.batch.skips]
    batch = Batch(
        [members[row] for row in rows],
        Residues.pick([part.batch.residues for part in parts], rows),
        [skips[row] for row in skip_rows],
    )
    return Part(files, batch, member_owners, skip_owners)


def check_replaceable(path: Path) -> None:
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


def save_part(part: Part, path: Path, excluded: list[str]) -> None:
    record = {
        "made_by": _made_by(excluded),
        "files": part.files,
        "members": [(m.id, m.chain, m.accession, *m.source) for m in part.batch.members],
        "skips": part.batch.skips,
        "owners": (part.member_owners, part.skip_owners),
    }
    text = np.frombuffer(json.dumps(record).encode(), np.uint8)
    write_arrays(path, {"record": text, **vars(part.batch.residues)})


def load_part(path: Path, excluded: list[str]) -> Part | None:
    """None if it is damaged, or was made with other patterns or by other code."""
    try:
        arrays = read_arrays(path)
        record = json.loads(arrays.pop("record").tobytes())
        if record["made_by"] != _made_by(excluded):
            return None
        members = [_member(*row) for row in record["members"]]
        batch = Batch(members, Residues(**arrays), list(map(Skip._make, record["skips"])))
        return Part(files_from_json(record["files"]), batch, *record["owners"])
    except (InputError, OSError, ValueError, KeyError, TypeError):
        log.warning("%s is damaged; reading its files again", path)
        return None


def _member(id_: str, chain: str, accession: str | None, *origin: Any) -> Member:
    source = Source(*origin)
    return Member(id_, source.path, chain, accession, source, source.name)


def _made_by(excluded: list[str]) -> dict[str, Any]:
    import gemmi

    parser = gemmi.__version__  # type: ignore[attr-defined]
    return {
        "code": source_digest("structures/from_files.py"),
        "gemmi": parser,
        "excluded": excluded,
    }
