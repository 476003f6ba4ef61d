"""Lists of ids, as people type them."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from foldlex.core.errors import InputError
from foldlex.io.sheets import HEAD_BYTES, HEADER_WITHIN, WORKBOOK_SUFFIXES, column_name, read_sheet
from foldlex.io.tables import PARQUET_SUFFIXES
from foldlex.io.text import read_start, read_text
from foldlex.structures.download.settings import CATH_SETS, SCOPE_SETS
from foldlex.structures.listing import Inputs, without_suffixes
from foldlex.structures.naming import UNIPROT_ACCESSION

MAX_LIST_BYTES = 20_000_000  # About two million ids.

_FILE_SUFFIX = r"(?:\.(?:pdb|ent|cif|mmcif|bcif))?(?:\.(?:gz|bz2|xz))?"
PDB_ID = re.compile(
    r"(?:pdb:?)?(?P<entry>[1-9][a-z0-9]{3}|pdb_[a-z0-9]{8})"
    r"(?:(?:[-_]assembly-?|\.pdb)(?P<assembly>[1-9]\d*))?"  # 1ubq.pdb1 is an assembly too.
    rf"{_FILE_SUFFIX}"  # As in Foldseek's 1ubq.cif.gz_A.
    r"(?:[_:.-](?P<chain>[a-z0-9]{1,4}(?(assembly)(?:-\d+)*))|(?P<letter>[a-z]))?"
    rf"{_FILE_SUFFIX}",
    re.I | re.A,
)
MODEL_ID = re.compile(
    rf"(?:AF-|uniprot:|(?:sp|tr)\|)?(?P<accession>{UNIPROT_ACCESSION})(?:-F(?P<fragment>\d+))?"
    r"(?:-(?:model_)?v\d+|\|\w*)?|(?P<model>AF-\d{16})(?:-(?:model_)?v\d+)?",
    re.I | re.A,
)
SET_NAME = re.compile(r"(scope|cath)[-_:]?s?(\d+)", re.I)
SPREADSHEET_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+", re.I)
CHAIN_WORD = re.compile(r"[A-Za-z]")

ID_COLUMNS = (
    *("pdb_id", "pdbid", "pdb", "pdb_code", "accession", "uniprot", "uniprot_id"),
    *("entry", "entry_id", "ids", "identifier", "structure"),
)


class Request(NamedTuple):
    """One thing to download."""

    given: str  # As the user spelt it.
    service: str | None  # A field of `Services`, or None if the id is not understood.
    entry: str  # A PDB entry or assembly, a UniProt accession, a model's id or a set.
    chain: str | None = None

    @property
    def name(self) -> str:
        """The entry with its chain, in the usual spelling."""
        return f"{self.entry}_{self.chain}" if self.chain else self.entry


def parse_id(given: str) -> Request:
    """What an id asks for, in any of its usual spellings, file names and addresses.

    >>> parse_id("PDB_00001ABC_b")[1:]
    ('pdb', 'pdb_00001abc', 'b')
    >>> parse_id("sp|p05067-4|A4_HUMAN")[1:]
    ('alphafold', 'P05067-4', None)
    """
    text = given.rstrip("/").rpartition("/")[2] if "://" in given else given
    name = text.removeprefix(">")
    text = without_suffixes(name)
    if match := PDB_ID.fullmatch(name) or PDB_ID.fullmatch(text):
        entry = match["entry"].lower()
        if match["assembly"]:
            entry += f"-assembly{match['assembly']}"
        return Request(given, "pdb", entry, match["chain"] or match["letter"])
    if match := MODEL_ID.fullmatch(text):
        entry = match["model"] or match["accession"]
        if match["fragment"]:
            entry = f"AF-{entry}-F{match['fragment']}"
        return Request(given, "alphafold", entry.upper())
    match = SET_NAME.fullmatch(text)
    if match and (name := match[1].lower() + match[2]) in SCOPE_SETS | CATH_SETS:
        return Request(given, match[1].lower(), name)
    return Request(given, None, given)


def why_not_an_id(given: str) -> str:
    """The reason to give for text that `parse_id` does not understand."""
    if SPREADSHEET_NUMBER.fullmatch(given):
        return "a spreadsheet turned this id into a number; format the column as text"
    sets = ", ".join(SCOPE_SETS | CATH_SETS)
    return f"not a PDB id, UniProt accession, AlphaFold DB id or set ({sets})"


def short_pdb_id(entry: str) -> str:
    """The four-character form, if the entry has one."""
    return entry.removeprefix("pdb_0000")


def read_requests(ids: Inputs) -> list[Request]:
    """What `ids` ask for, once each. Each is an id, several in one text, or a file of them."""
    requests = []
    for item in [ids] if isinstance(ids, str | os.PathLike) else ids:
        if not isinstance(item, str) or _is_file(item):
            requests += _read_list(Path(item))
        elif "://" not in item and re.search(r"/|\.(txt|csv|tsv|list|parquet)$", item, re.I):
            raise InputError(f"{item} is not a file")
        else:
            requests += _parse_lines(item.splitlines())
    if not requests:
        raise InputError("the list has no ids")
    unique: dict[tuple[str, str | None], Request] = {}
    for request in requests:
        unique.setdefault((short_pdb_id(request.entry), request.chain), request)
    return list(unique.values())


def _is_file(text: str) -> bool:
    try:
        return Path(text).exists() and not Path(text).is_dir()
    except OSError:  # Too long for a name.
        return False


def _read_list(path: Path) -> list[Request]:
    if path.suffix.lower() in (*PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES):
        return _read_column(path)
    start = read_start(path, HEAD_BYTES)[0] if path.is_file() else ""  # A pipe is read only once.
    if any(map(_is_header, start.splitlines()[:HEADER_WITHIN])):
        with suppress(InputError):  # A title may look like a header; the lines then tell more.
            column = _read_column(path)
            if any(request.service for request in column):
                return column
    return _parse_lines(read_text(path, MAX_LIST_BYTES).splitlines())


def _is_header(line: str) -> bool:
    """Whether a line heads a table.

    This is stricter than `read_sheet`, since a title such as "PDB entries" may stand above a
    plain list with several ids on each line.
    """
    cells = [column_name(cell.strip(' "#')) for cell in re.split("[\t,;|]", line)]
    words = [] if line.lstrip().startswith("#") else line.lower().split()
    return not {"id", *ID_COLUMNS}.isdisjoint(cells) or ("chain" in words[1:2] and len(words) == 2)


def _read_column(path: Path) -> list[Request]:
    """The ids of a table, with the chains that another column may name."""
    sheet = read_sheet(path, {"id": ID_COLUMNS}, {"chain": ("chains", "chain_id")})
    # Where a table has both, `id` may be the user's own name for the row.
    candidates = [sheet.columns[name] for name in ("id", *ID_COLUMNS) if name in sheet.columns]
    cells = max(candidates, key=lambda column: sum(bool(parse_id(c).service) for c in column))
    requests = []
    for cell, chains in zip(cells, sheet.columns.get("chain", [""] * len(cells)), strict=True):
        for request in _parse_lines([cell]):
            names = re.findall(r"\w+", chains)
            if names and request.service == "pdb" and not request.chain:
                requests += [parse_id(f"{request.entry}_{name}") for name in names]
            else:
                requests.append(request)
    return requests


def _parse_lines(lines: Iterable[str]) -> list[Request]:
    return [request for line in lines for request in _parse_line(line.partition("#")[0])]


def _parse_line(line: str) -> list[Request]:
    """Several ids, or one id and its description; "1abc A" is a chain."""
    words: list[Request] = []
    for word in re.findall(r"""\d,\d+E\+\d+|[^\s,;"'\[\]\u200b\ufeff]+""", line):
        if words and words[-1].service == "pdb" and CHAIN_WORD.fullmatch(word):
            entry = words[-1].entry if words[-1].chain else words.pop().entry
            words.append(parse_id(f"{entry}_{word}"))
        elif not (words and word.isdigit()):  # A year or a length looks like a PDB id.
            words.append(parse_id(word))
    if 2 * sum(bool(word.service) for word in words) >= len(words):
        # Mostly ids, so the rest are misspelt ones; but "1abc lysozyme" is an id and its name.
        return [w for w in words if w.service or len(words) > 2 or re.search(r"\d", w.given)]
    if words[0].service:
        return words[:1]
    return [Request(line.strip(), None, line.strip())]
