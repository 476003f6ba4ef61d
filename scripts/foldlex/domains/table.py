"""Cut chains into domains by a table of residue ranges."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.errors import InputError
from foldlex.core.ragged import offsets_of
from foldlex.io.sheets import Sheet, read_sheet
from foldlex.structures.listing import without_suffixes
from foldlex.structures.members import Batch, Member
from foldlex.structures.residues import Residues
from foldlex.structures.skips import Cause, Skip

STRUCTURE_NAMES = ("pdb", "pdb_id", "file", "protein", "id", "accession", "query")
OPTIONAL_COLUMNS = {
    "domain": ("domain_id", "sid", "name", "id"),
    "range": ("ranges", "region", "residues", "chopping"),
    "start": ("from", "begin", "first"),
    "end": ("to", "stop", "last"),
    "chain": ("chain_id",),
}
_RESIDUE = r"(-?\d{1,9})(?:\.0)?([A-Za-z]?)"  # A spreadsheet may write 12 as 12.0.
SEGMENT = re.compile(rf"(?:(\w+):)?(?:{_RESIDUE}(?:-|–|\.\.){_RESIDUE}|-)?")

ResidueId = tuple[int, str]  # Author's number and insertion code.


class Segment(NamedTuple):
    chain: str | None
    bounds: tuple[ResidueId, ResidueId] | None  # None for the whole chain.


class Domain(NamedTuple):
    id: str
    structure: str
    segments: list[Segment]


def parse_range(text: str, chain: str | None = None) -> list[Segment]:
    """Segments from a range as SCOPe writes it; one without a chain is on the last one named.

    >>> parse_range("T:,U:-3-106A")
    [Segment(chain='T', bounds=None), Segment(chain='U', bounds=((-3, ' '), (106, 'A')))]
    """
    segments = []
    for part in re.split("[,;_]", "".join(text.replace("−", "-").split())):
        if not part or not (match := SEGMENT.fullmatch(part)):
            raise ValueError(f"'{text}' is not a range such as 10-95, A:10-95,A:130-180 or A:")
        chain = match[1] or chain
        bounds = None
        if match[2]:
            bounds = (
                (int(match[2]), match[3].upper() or " "),
                (int(match[4]), match[5].upper() or " "),
            )
        segments.append(Segment(chain, bounds))
    return segments


def read_domains(path: Path) -> list[Domain]:
    sheet = read_sheet(path, {"structure": STRUCTURE_NAMES}, OPTIONAL_COLUMNS)
    if "range" not in sheet.columns and not {"start", "end"} <= sheet.columns.keys():
        raise InputError(f"{path} needs a column 'range', or the columns 'start' and 'end'")
    domains = [_domain_in(sheet, row) for row in range(len(sheet.lines))]
    if not domains:
        raise InputError(f"{path} lists no domains")
    if len({domain.id for domain in domains}) < len({domain[:2] for domain in domains}):
        # Names such as 1, 2 or "kinase" are unique only within a structure.
        domains = [each._replace(id=_qualified(each)) for each in domains]
    unique: dict[str, Domain] = {}
    for row, domain in enumerate(domains):
        if unique.setdefault(domain.id, domain) != domain:
            raise sheet.error(
                row,
                f"the domain name '{domain.id}' is used twice; give each copy its own name,"
                " or give one domain's segments as one range, such as 1-30,61-90",
            )
    return list(unique.values())


def _domain_in(sheet: Sheet, row: int) -> Domain:
    cells = defaultdict(str, {name: column[row] for name, column in sheet.columns.items()})
    if not cells["structure"] or not (cells["range"] or cells["start"] or cells["chain"]):
        raise sheet.error(row, "each row needs a structure and a range")
    try:
        text = cells["range"] or "-".join(_end_of_range(cells[name]) for name in ("start", "end"))
        segments = parse_range(text, cells["chain"] or None)
    except ValueError as error:
        raise sheet.error(row, str(error)) from error
    structure = without_suffixes(cells["structure"])
    return Domain(cells["domain"] or _default_name(structure, segments), structure, segments)


def _end_of_range(cell: str) -> str:
    cell = cell.replace("−", "-")
    if cell and not re.fullmatch(rf"(\w+:)?{_RESIDUE}", "".join(cell.split())):
        raise ValueError(f"'{cell}' is not a residue number such as 95, -3 or 27A")
    return cell


def _qualified(domain: Domain) -> str:
    prefix = f"{domain.structure}_"
    return prefix + domain.id.removeprefix(prefix)


def _default_name(structure: str, segments: list[Segment]) -> str:
    parts, last_chain = [structure], None
    for chain, bounds in segments:
        if chain and chain != last_chain and not structure.endswith(f"_{chain}"):
            parts.append(chain)
        if bounds:
            parts.append("-".join(f"{number}{code.strip()}" for number, code in bounds))
        last_chain = chain
    return "_".join(parts)


def cut_domains(batch: Batch, domains: list[Domain]) -> Batch:
    """Replace each chain that a domain lies on by its domains; other chains stay whole."""
    rows_by_name = _rows_by_name(batch.members)
    offsets = batch.residues.offsets
    members, pieces, skips, used = [], [], [], set()
    for domain in domains:
        rows = rows_by_name.get(domain.structure) or rows_by_name.get(domain.structure.lower(), [])
        try:
            chains = [_chain_row(batch.members, rows, each.chain) for each in domain.segments]
            parts = [
                _segment_rows(batch.residues, row, each)
                for row, each in zip(chains, domain.segments, strict=True)
            ]
        except LookupError as error:
            skips.append(
                Skip(domain.id, None, Cause.NO_DOMAIN.value, f"{domain.structure}: {error}")
            )
            continue
        used.update(chains)
        names = ",".join(dict.fromkeys(batch.members[row].chain or "" for row in chains))
        members.append(batch.members[chains[0]]._replace(id=domain.id, chain=names))
        residues = np.concatenate(parts)
        pieces.append(residues[np.sort(np.unique(residues, return_index=True)[1])])
    whole = [row for row in range(len(batch.members)) if row not in used]
    if clash := {member.id for member in members} & {batch.members[row].id for row in whole}:
        raise InputError(f"the domain name '{min(clash)}' is also the id of another structure")
    members += [batch.members[row] for row in whole]
    pieces += [np.arange(offsets[row], offsets[row + 1]) for row in whole]
    if not pieces:
        return Batch([], batch.residues, batch.skips + skips)
    cut = batch.residues.gather(np.concatenate(pieces), offsets_of(list(map(len, pieces))))
    return Batch(members, cut, batch.skips + skips)


def _rows_by_name(members: list[Member]) -> dict[str, list[int]]:
    """Chains by id; failing that by their structure's name or accession, then in lower case."""
    found: dict[str, list[int]] = {}
    for spell in (str, str.lower):
        for names_of in (_own_id, _other_names):
            rows = defaultdict(list)
            for row, member in enumerate(members):
                for name in names_of(member):
                    rows[spell(name)].append(row)
            found = rows | found
    return dict(found)


def _own_id(member: Member) -> set[str]:
    return {member.id}


def _other_names(member: Member) -> set[str]:
    structure = member.id.removesuffix(f"_{member.chain}")
    archive_name = re.sub(r"^pdb(?=\d\w{3}$)", "", structure)
    return {structure, archive_name, f"{structure}_{member.chain}", member.accession or structure}


def _chain_row(members: list[Member], rows: list[int], chain: str | None) -> int:
    if not rows:
        raise LookupError("no such structure among the inputs")
    matching = [row for row in rows if chain is None or members[row].chain in (chain, None)]
    if not matching:
        raise LookupError(f"no protein chain {chain}")
    if len(matching) > 1:
        raise LookupError(f"{len(matching)} chains match; name one, as in A:10-95")
    return matching[0]


def _segment_rows(residues: Residues, chain: int, segment: Segment) -> NDArray[np.int64]:
    rows = np.arange(residues.offsets[chain], residues.offsets[chain + 1])
    if segment.bounds is None:
        return rows
    keys = residues.numbers[rows].astype(np.int64) * 256 + residues.insertion_codes[rows]
    first, last = (number * 256 + ord(code) for number, code in segment.bounds)
    # The file's order decides where it can, since 1A may come before 1.
    starts, ends = np.flatnonzero(keys == first), np.flatnonzero(keys == last)
    if len(starts) and len(ends) and starts[0] <= ends[0]:
        return rows[starts[0] : ends[0] + 1]
    inside = rows[(keys >= first) & (keys <= last)]
    if not len(inside):
        span = "-".join(f"{number}{code.strip()}" for number, code in segment.bounds)
        raise LookupError(f"no residues numbered {span}")
    return inside
