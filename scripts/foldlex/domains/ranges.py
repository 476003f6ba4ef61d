"""Users' tables of residue ranges, and the domains that they describe.

Two notations are in use. A *range*, as in SCOPe, is one domain, whose segments are joined by
commas. In a *chopping*, as Chainsaw, Merizo and TED write it, commas separate domains and
underscores join segments.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from foldlex.core.errors import InputError
from foldlex.core.types import Mask, Rows
from foldlex.domains.table import Domains, Segment
from foldlex.io.sheets import Sheet, read_sheet
from foldlex.structures.collection import Structures
from foldlex.structures.listing import without_suffixes
from foldlex.structures.numbering import Numbering
from foldlex.structures.skips import Cause, Skip

# Other names for each column, best first.
STRUCTURE_NAMES = (
    *("pdb", "pdb_id", "file", "protein", "id", "accession", "query"),
    *("ted_id", "filename", "input", "target", "af_chain_id", "chain_id"),
)
OPTIONAL_COLUMNS = {
    "domain": ("domain_id", "sid", "ted_id", "name", "id"),
    "range": ("ranges", "region", "residues"),
    "chopping": ("result",),
    "start": ("from", "begin", "first"),
    "end": ("to", "stop", "last"),
    "chain": ("chain_id",),
}
NO_DOMAINS = {"", "null", "none", "na", "nan", "0", "no_ss"}  # In place of a chopping.
TED_ID = re.compile(r"(.+)_TED\d\d+")
MODEL_VERSION = re.compile(r"-model_v\d+$")  # TED names release 4 of the AlphaFold DB.
MD5 = re.compile(r"[0-9a-f]{32}")

_RESIDUE = r"(-?\d{1,9})(?:\.0)?([A-Za-z]?)"  # A spreadsheet may write 12 as 12.0.
SPAN = re.compile(rf"(?:(\w+):)?(?:{_RESIDUE}(?:-|–|\.\.){_RESIDUE}|-)?")

ResidueId: TypeAlias = tuple[int, str]  # The author's number and insertion code.


class Span(NamedTuple):
    """A segment as a table gives it."""

    chain: str | None  # The chain's name in its file.
    bounds: tuple[ResidueId, ResidueId] | None  # Inclusive; None for the whole chain.


class DomainRange(NamedTuple):
    """A domain as a table gives it."""

    id: str
    structure: str  # An id, a file's name or an accession.
    spans: list[Span]
    program: str | None = None  # "chainsaw" or "merizo", which each parse one chain of a file.
    chain_length: int | None = None  # Of that chain, as the program counted it.


def parse_range(text: str, chain: str | None = None) -> list[Span]:
    """The spans of a range; one without a chain is on the last chain named.

    >>> parse_range("T:,U:-3-106A")
    [Span(chain='T', bounds=None), Span(chain='U', bounds=((-3, ' '), (106, 'A')))]
    """
    spans = []
    parts = re.split("[,;_]", "".join(text.replace("−", "-").split()))
    for part in parts:
        if len(parts) > 1 and re.fullmatch(_RESIDUE, part):  # A segment of one residue.
            part = f"{part}-{part}"
        if not part or not (match := SPAN.fullmatch(part)):
            raise ValueError(f"'{text}' is not a range such as 10-95, A:10-95,A:130-180 or A:")
        chain = match[1] or chain
        bounds = None
        if match[2]:
            first = int(match[2]), match[3].upper() or " "
            bounds = first, (int(match[4]), match[5].upper() or " ")
        spans.append(Span(chain, bounds))
    return spans


def read_ranges(path: Path) -> list[DomainRange]:
    """The domains of a table, with unique ids. Raises `InputError` for a faulty row."""
    required = {"structure": STRUCTURE_NAMES}
    sheet = read_sheet(path, required, OPTIONAL_COLUMNS, unheaded=_program_columns, check=_by_row)
    found = _by_row(sheet)
    if len({each.id for _, each in found}) < len({(each.id, each.structure) for _, each in found}):
        # Names such as 1, 2 or "kinase" are unique only within a structure.
        found = [(row, each._replace(id=_qualified(each))) for row, each in found]
    unique: dict[str, DomainRange] = {}
    for row, each in found:
        if unique.setdefault(each.id, each) != each:
            raise sheet.error(
                row,
                f"the domain name '{each.id}' is used twice; give each copy its own name,"
                " or give one domain's segments as one range, such as 1-30,61-90",
            )
    return list(unique.values())


def _program_columns(cells: Sequence[str]) -> list[str] | None:
    """The columns of the programs' tables that have no header, told by their first row."""
    numeric = [re.fullmatch(r"-?[\d.]+", cell) is not None for cell in cells]
    spans = [number for number, cell in enumerate(cells) if re.match(r"\d+-\d+(_|$)", cell)]
    has_checksum = len(cells) >= 5 and MD5.fullmatch(cells[1]) and all(numeric[2:4])
    if TED_ID.fullmatch(cells[0]) and spans:
        names = {0: "ted_id", spans[0]: "chopping"}
    elif has_checksum and len(cells) == 9 and all(numeric[4:6]):
        # TED's consensus of three programs. TED itself keeps the high and the medium level.
        names = {0: "structure", 6: "chopping", 7: "medium_chopping"}
    elif has_checksum:
        names = {0: "chain_id", 1: "sequence_md5", 2: "nres", 4: "chopping"}
    elif len(cells) == 8 and all(numeric[1:7]):
        names = {0: "filename", 1: "nres", 3: "nres_ndr", 7: "result"}
    else:
        return None
    return [names.get(number, f"column_{number + 1}") for number in range(len(cells))]


def _by_row(sheet: Sheet) -> list[tuple[int, DomainRange]]:
    columns = sheet.columns.keys()
    if columns.isdisjoint({"range", "chopping"}) and not {"start", "end"} <= columns:
        raise InputError(f"{sheet.path} needs a column 'range' or 'chopping', or 'start' and 'end'")
    if not sheet.lines:
        raise InputError(f"{sheet.path} lists no domains")
    found = []
    for row in range(len(sheet.lines)):
        try:
            found += [(row, domain) for domain in _ranges_in(sheet, row)]
        except ValueError as error:
            raise sheet.error(row, str(error)) from error
    return found


def _ranges_in(sheet: Sheet, row: int) -> list[DomainRange]:
    cells = defaultdict(str, {name: column[row] for name, column in sheet.columns.items()})
    structure, name = without_suffixes(cells["structure"]), cells["domain"]
    has_range = cells["range"] or cells["start"] or cells["chain"] or "chopping" in sheet.columns
    if not structure or not has_range:
        raise ValueError("each row needs a structure and a range")
    if ted := TED_ID.fullmatch(structure):
        structure, name = ted[1], name or structure
    domains = [parse_range(text, cells["chain"] or None) for text in _domain_texts(sheet, cells)]
    if name and len(domains) > 1:
        names = [f"{name}_{number}" for number in range(1, len(domains) + 1)]
    else:
        names = [name or _default_name(structure, spans) for spans in domains]
    program = _program(sheet)
    length = int(cells["nres"]) if program and cells["nres"].isdecimal() else None
    return [
        DomainRange(name, structure, spans, program, length)
        for name, spans in zip(names, domains, strict=True)
    ]


def _domain_texts(sheet: Sheet, cells: dict[str, str]) -> list[str]:
    """The range of each domain that a row lists."""
    text = cells["range"]
    if "chopping" in sheet.columns and not text:
        choppings = (cells["chopping"], cells["medium_chopping"])
        text = ",".join(each for each in choppings if each.lower() not in NO_DOMAINS)
        if not text:
            return []
        names_one_domain = sheet.titles.get("domain", "").lower().startswith(("domain", "sid"))
        is_chopping = "_" in text or not names_one_domain
    else:
        text = text or "-".join(_one_end(cells[end]) for end in ("start", "end"))
        is_chopping = re.search(r"\d_-?\d", text) is not None  # Whatever its column is called.
    return text.split(",") if is_chopping else [text]


def _program(sheet: Sheet) -> str | None:
    if "chopping" not in sheet.columns:
        return None
    if "sequence_md5" in sheet.columns or sheet.titles.get("structure", "").lower() == "chain_id":
        return "chainsaw"
    return "merizo" if "nres_ndr" in sheet.columns else None


def _one_end(cell: str) -> str:
    cell = cell.replace("−", "-")
    if cell and not re.fullmatch(rf"(\w+:)?{_RESIDUE}", "".join(cell.split())):
        raise ValueError(f"'{cell}' is not a residue number such as 95, -3 or 27A")
    return cell


def _qualified(domain: DomainRange) -> str:
    prefix = f"{domain.structure}_"
    return prefix + domain.id.removeprefix(prefix)


def _default_name(structure: str, spans: list[Span]) -> str:
    parts, last_chain = [structure], None
    for chain, bounds in spans:
        if chain and chain != last_chain and not structure.endswith(f"_{chain}"):
            parts.append(chain)
        if bounds:
            parts.append(_bounds_text(bounds))
        last_chain = chain
    return "_".join(parts)


def _bounds_text(bounds: tuple[ResidueId, ResidueId]) -> str:
    return "-".join(f"{number}{code.strip()}" for number, code in bounds)


def locate_ranges(ranges: list[DomainRange], structures: Structures) -> Domains:
    """Find each range's residues in `structures`. Those that are not there are `skipped`."""
    chains = _ChainFinder(structures)
    by_position = chains.counted_by_position(
        [each for each in ranges if each.program == "chainsaw"]
    )
    ids, segments, skipped = [], [], []
    for domain in ranges:
        try:
            segments.append(chains.segments(domain, domain.structure in by_position))
        except LookupError as error:
            detail = f"{domain.structure}: {error}"
            skipped.append(Skip(domain.id, None, Cause.NO_DOMAIN.value, detail))
        else:
            ids.append(domain.id)
    return Domains(ids, segments, skipped)


class _ChainFinder:
    """Looks up chains and residues as tables name them. Raises `LookupError` with the cause."""

    def __init__(self, structures: Structures) -> None:
        self._ids, self._numbering = structures.ids, Numbering(structures.table)
        self._names = structures.table["chain"].to_pylist()
        wholes, accessions = (structures.table[x].to_pylist() for x in ("structure", "accession"))
        aliases = list(map(_aliases, wholes, self._names, accessions))
        # Chains by id; failing that by their structure's name or accession, then in lower case.
        self._rows: dict[str, list[int]] = {}
        for spell in (str, str.lower):
            for names_by_row in ([{id_} for id_ in self._ids], aliases):
                rows = defaultdict(list)
                for row, names in enumerate(names_by_row):
                    for name in set(map(spell, names)):
                        rows[name].append(row)
                self._rows = dict(rows) | self._rows

    def counted_by_position(self, ranges: list[DomainRange]) -> set[str]:
        """The structures for which Chainsaw counted residues from 1, in place of their numbers.

        It did so until October 2023, and its manual still says so. Either way every end of a
        segment is a residue, which mostly tells the two apart. Otherwise the numbers count.
        """
        fits_numbers: dict[str, bool] = defaultdict(lambda: True)
        fits_positions: dict[str, bool] = defaultdict(lambda: True)
        for domain in ranges:
            for span in domain.spans:
                with suppress(LookupError):
                    keys = self._keys(self._row(domain, span.chain))
                    for number, code in span.bounds or ():
                        fits_numbers[domain.structure] &= _key(number, code) in keys
                        fits_positions[domain.structure] &= 1 <= number <= len(keys) and code == " "
        return {name for name, fits in fits_positions.items() if fits and not fits_numbers[name]}

    def segments(self, domain: DomainRange, by_position: bool) -> list[Segment]:
        """The domain's residues, each once, as runs."""
        segments: list[Segment] = []
        taken: dict[int, Mask] = {}
        for span in domain.spans:
            row = self._row(domain, span.chain)
            positions = self._positions(row, span, by_position)
            seen = taken.setdefault(row, np.zeros(self._numbering.lengths[row], bool))
            positions = positions[~seen[positions]]
            seen[positions] = True
            for run in np.split(positions, np.flatnonzero(np.diff(positions) != 1) + 1):
                if len(run):
                    segments.append(Segment(self._ids[row], int(run[0]), int(run[-1]) + 1))
        return segments

    def _row(self, domain: DomainRange, chain: str | None) -> int:
        name = domain.structure
        spellings = (name, name.lower(), MODEL_VERSION.sub("", name), name.rpartition("/")[2])
        rows = next((self._rows[each] for each in spellings if each in self._rows), None)
        if not rows:
            raise LookupError("no such structure among the inputs")
        rows = [row for row in rows if chain is None or self._names[row] in (chain, None)]
        if not rows:
            raise LookupError(f"no protein chain {chain}")
        if len(rows) > 1 and domain.program:
            # Merizo parses chain A, and Chainsaw the first. Their count of residues tells which.
            rows = [
                row for row in rows if self._numbering.lengths[row] == domain.chain_length
            ] or rows
            rows = [row for row in rows if self._names[row] == "A"] or rows
        if len(rows) > 1:
            raise LookupError(f"{len(rows)} chains match; name one, as in A:10-95")
        return rows[0]

    def _keys(self, row: int) -> Rows:
        span = slice(*self._numbering.offsets[row : row + 2])
        numbers = self._numbering.numbers[span].astype(np.int64)
        return numbers * 256 + self._numbering.insertion_codes[span]

    def _positions(self, row: int, span: Span, by_position: bool) -> Rows:
        keys = self._keys(row)
        if span.bounds is None:
            return np.arange(len(keys))
        if by_position:
            inside = np.arange(span.bounds[0][0] - 1, span.bounds[1][0])
        else:
            first, last = (_key(*residue) for residue in span.bounds)
            # The file's order decides where it can, since 1A may come before 1.
            starts, ends = np.flatnonzero(keys == first), np.flatnonzero(keys == last)
            if len(starts) and len(ends) and starts[0] <= ends[0]:
                return np.arange(starts[0], ends[0] + 1)
            inside = np.flatnonzero((keys >= first) & (keys <= last))
        if not len(inside):
            raise LookupError(f"no residues numbered {_bounds_text(span.bounds)}")
        return inside


def _aliases(structure: str, chain: str | None, accession: str | None) -> set[str]:
    """What a table may call a chain's structure."""
    pdb_id = re.sub(r"^pdb(?=\d\w{3}$)", "", structure)
    unversioned = MODEL_VERSION.sub("", structure)
    return {structure, pdb_id, unversioned, f"{structure}_{chain}", accession or structure}


def _key(number: int, code: str) -> int:
    """One number that sorts residues by their number, then their insertion code."""
    return number * 256 + ord(code)
