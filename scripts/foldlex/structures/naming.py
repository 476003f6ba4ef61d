"""Give different structures different ids, and count a structure that comes twice once."""

import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldlex.structures.listing import without_suffixes
from foldlex.structures.members import Batch, Member, Source
from foldlex.structures.skips import Cause

SAME_POSITION = 0.02  # Å; formats round coordinates differently.
CELL, PROBES = 0.2, 8


def with_unique_ids(batch: Batch) -> Batch:
    """Drop duplicates, then lengthen the names that still clash until they differ."""
    batch = _without_duplicates(batch)
    members = batch.members
    for qualify in (_relative_names, _names_below_common_folder, _names_with_suffixes):
        if not (clashes := _clashing_sources(members)):
            break
        names = {source: name for group in clashes for source, name in qualify(group).items()}
        members = [_renamed(m, names[m.source]) if m.source in names else m for m in members]
    return Batch(_numbered(members), batch.residues, batch.skips)


def _repeated(keys: Iterable[Hashable]) -> list[list[int]]:
    """The rows of each key that occurs more than once."""
    keys = list(keys)
    counts = Counter(keys)
    rows = defaultdict(list)
    if len(counts) < len(keys):
        for row, key in enumerate(keys):
            if counts[key] > 1:
                rows[key].append(row)
    return list(rows.values())


def _without_duplicates(batch: Batch) -> Batch:
    """A chain is a duplicate if an earlier one has its id, sequence and coordinates."""
    residues, originals = batch.residues, {}

    def span(row: int) -> slice:
        return slice(residues.offsets[row], residues.offsets[row + 1])

    for rows in _repeated(member.id for member in batch.members):
        # Keyed by rounded positions, so that many models of one name are not compared in pairs.
        seen: dict[tuple[bytes, tuple[int, ...]], list[int]] = defaultdict(list)
        for row in rows:
            ca, sequence = residues.ca[span(row)], residues.letters[span(row)].tobytes()
            own, near = _cells(ca)
            for other in sorted(other for cell in near for other in seen.get((sequence, cell), ())):
                if np.abs(ca - residues.ca[span(other)]).max() <= SAME_POSITION:
                    originals[row] = batch.members[other]
                    break
            else:
                seen[sequence, own].append(row)
    if not originals:
        return batch
    # Two designs of one name stay whole, even if they share their target chain.
    distinct = {member.source for row, member in enumerate(batch.members) if row not in originals}
    unwanted = [
        row in originals and (member.source not in distinct or member.name != originals[row].name)
        for row, member in enumerate(batch.members)
    ]
    return batch.drop(
        unwanted, Cause.DUPLICATE, lambda row: f"the same as {originals[row].source.path}"
    )


def _cells(ca: NDArray[np.float32]) -> tuple[tuple[int, ...], Iterable[tuple[int, ...]]]:
    """The grid cell of some of a chain's coordinates, and the cells that a duplicate may be in."""
    probes = [x / CELL for x in ca.ravel()[:: max(1, ca.size // PROBES)][:PROBES].tolist()]
    margin = 1.01 * SAME_POSITION / CELL
    near = product(*({round(x - margin), round(x + margin)} for x in probes))
    return tuple(map(round, probes)), near


def _chain_suffix(member: Member) -> str:
    return member.id.removeprefix(member.name)


def _renamed(member: Member, name: str) -> Member:
    return member._replace(id=name + _chain_suffix(member), name=name)


def _clashing_sources(members: list[Member]) -> list[list[Source]]:
    """Groups of sources that share a name, or that give a chain the same id."""
    groups = _repeated(m.id for m in members) + _repeated(m.name for m in members)
    sources = (dict.fromkeys(members[row].source for row in rows) for rows in groups)
    return [list(group) for group in sources if len({source.path for source in group}) > 1]


def _stem(source: Source, path: str) -> str:
    return path if source.in_table else without_suffixes(path)


def _relative_names(group: list[Source]) -> dict[Source, str]:
    return {source: _stem(source, source.relative) for source in group}


def _names_with_suffixes(group: list[Source]) -> dict[Source, str]:
    paths = [Path(os.path.normpath(Path(source.path).absolute())) for source in group]
    common = os.path.commonpath([path.parent for path in paths])
    below = [path.relative_to(common).as_posix() for path in paths]
    return {
        source: max(source.relative, name, key=len)
        for source, name in zip(group, below, strict=True)
    }


def _names_below_common_folder(group: list[Source]) -> dict[Source, str]:
    return {source: _stem(source, name) for source, name in _names_with_suffixes(group).items()}


def _numbered(members: list[Member]) -> list[Member]:
    """The last resort, for one name used twice in an archive or a table."""
    members, taken = list(members), {member.id for member in members}
    for rows in _repeated(member.id for member in members):
        number = 1
        for row in rows[1:]:
            while (name := f"{members[row].id}~{number + 1}") in taken:
                number += 1
            taken.add(name)
            members[row] = members[row]._replace(id=name)
    return members
