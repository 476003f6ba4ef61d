"""Ids: different structures get different ones, and a structure that comes twice counts once."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from itertools import product
from pathlib import Path

import numpy as np

from foldlex.core.types import Float32s
from foldlex.structures.chains import ChainInfo, Chains, Origin
from foldlex.structures.listing import without_suffixes
from foldlex.structures.skips import Cause

UNIPROT_ACCESSION = r"(?:[OPQ]\d[A-Z0-9]{3}\d|[A-NR-Z]\d(?:[A-Z][A-Z0-9]{2}\d){1,2})(?:-\d+)?"
NAMED_BY_ACCESSION = re.compile(rf"(?:AF-)?({UNIPROT_ACCESSION})(?:-F\d+\b.*)?", re.I)

SAME_POSITION = 0.02  # Å; formats round coordinates differently.
CELL = 0.2  # Å; the grid on which duplicates are looked up.
PROBES = 8  # Coordinates of a chain that make its key on that grid.


def accession_in(name: str) -> str | None:
    """The UniProt accession that a name is, or that an AlphaFold DB name holds.

    >>> accession_in("AF-P05067-4-F1-model_v6"), accession_in("1abc")
    ('P05067-4', None)
    """
    match = NAMED_BY_ACCESSION.fullmatch(name)
    return match[1].upper() if match else None


def structure_of(id_: str, chain: str | None, file: str | None) -> str:
    """An id without its chain, for a table that has no `structure` column.

    >>> structure_of("4hhb_A", "A", "4hhb.cif"), structure_of("4hhb_A", "A", "4hhb_A.pdb")
    ('4hhb', '4hhb_A')
    """
    if chain is None or not id_.endswith(f"_{chain}"):
        return id_
    if file and without_suffixes(file.rpartition("/")[2]) == id_.rpartition("/")[2]:
        return id_
    return id_.removesuffix(f"_{chain}")


def with_unique_ids(chains: Chains) -> Chains:
    """Drop duplicates, then lengthen the names that still clash until they differ."""
    chains = _without_duplicates(chains)
    info = chains.info
    names: dict[Origin, str] = {}
    for lengthen in (_relative_names, _names_below_common_folder, _names_with_suffixes):
        if not (clashes := _clashing_origins(info, names)):
            break
        for group in clashes:
            names |= lengthen(group)
        info = [_renamed(each, names.get(each.origin)) for each in chains.info]
    return Chains(_numbered(info), chains.residues, chains.skips)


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


def _without_duplicates(chains: Chains) -> Chains:
    """A chain is a duplicate if an earlier one has its id, sequence and coordinates."""
    info, residues = chains.info, chains.residues
    originals: dict[int, Origin] = {}

    def span(row: int) -> slice:
        return slice(residues.offsets[row], residues.offsets[row + 1])

    for rows in _repeated(each.id for each in info):
        # Keyed by rounded positions, so that many models of one name are not compared in pairs.
        seen: dict[tuple[bytes, tuple[int, ...]], list[int]] = defaultdict(list)
        for row in rows:
            ca, sequence = residues.ca[span(row)], residues.letters[span(row)].tobytes()
            cell, nearby = _cells(ca)
            for other in sorted(
                other for near in nearby for other in seen.get((sequence, near), ())
            ):
                if np.abs(ca - residues.ca[span(other)]).max() <= SAME_POSITION:
                    originals[row] = info[other].origin
                    break
            else:
                seen[sequence, cell].append(row)
    if not originals:
        return chains
    # Two designs of one name stay whole, even if they share their target chain.
    distinct = {each.origin for row, each in enumerate(info) if row not in originals}
    unwanted = [
        row
        for row, original in sorted(originals.items())
        if info[row].origin not in distinct or info[row].origin.name != original.name
    ]
    return chains.drop(unwanted, Cause.DUPLICATE, lambda row: f"the same as {originals[row].path}")


def _cells(ca: Float32s) -> tuple[tuple[int, ...], Iterable[tuple[int, ...]]]:
    """The grid cell of a few of a chain's coordinates, and the cells that a duplicate may be in."""
    probes = [x / CELL for x in ca.ravel()[:: max(1, ca.size // PROBES)][:PROBES].tolist()]
    margin = 1.01 * SAME_POSITION / CELL
    nearby = product(*({round(x - margin), round(x + margin)} for x in probes))
    return tuple(map(round, probes)), nearby


def _renamed(info: ChainInfo, name: str | None) -> ChainInfo:
    """The chain with `name` in place of the name of its origin."""
    if name is None:
        return info
    old = info.origin.name
    # A table's row is named by its whole id, so its structure only gains what is put in front.
    structure = name.removesuffix(old) + info.structure if info.origin.in_table else name
    return info._replace(id=name + info.id.removeprefix(old), structure=structure)


def _clashing_origins(info: list[ChainInfo], names: dict[Origin, str]) -> list[list[Origin]]:
    """Groups of origins that share a name, or that give a chain the same id."""
    groups = _repeated(each.id for each in info)
    groups += _repeated(names.get(each.origin, each.origin.name) for each in info)
    origins = (dict.fromkeys(info[row].origin for row in rows) for rows in groups)
    return [list(group) for group in origins if len({origin.path for origin in group}) > 1]


def _stem(origin: Origin, path: str) -> str:
    return path if origin.in_table else without_suffixes(path)


def _relative_names(group: list[Origin]) -> dict[Origin, str]:
    return {origin: _stem(origin, origin.relative) for origin in group}


def _names_with_suffixes(group: list[Origin]) -> dict[Origin, str]:
    paths = [Path(os.path.normpath(Path(origin.path).absolute())) for origin in group]
    common = os.path.commonpath([path.parent for path in paths])
    below = [path.relative_to(common).as_posix() for path in paths]
    return {
        origin: max(origin.relative, name, key=len)
        for origin, name in zip(group, below, strict=True)
    }


def _names_below_common_folder(group: list[Origin]) -> dict[Origin, str]:
    return {origin: _stem(origin, name) for origin, name in _names_with_suffixes(group).items()}


def _numbered(info: list[ChainInfo]) -> list[ChainInfo]:
    """The last resort, for one name used twice in an archive or a table: x, x~2, x~3."""
    info, taken = list(info), {each.id for each in info}
    for rows in _repeated(each.id for each in info):
        number = 2
        for row in rows[1:]:
            while (id_ := f"{info[row].id}~{number}") in taken:
                number += 1
            taken.add(id_)
            info[row] = info[row]._replace(id=id_, structure=f"{info[row].structure}~{number}")
    return info
