"""PDB entries, their chains, and AlphaFold DB models, each cached as gzipped mmCIF."""

import gzip
import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import gemmi

from foldlex.structures.chains import protein_chains
from foldlex.structures.download.fetching import (
    BAD_RESPONSE,
    NOT_FOUND,
    DownloadError,
    Fetcher,
    is_remote,
)
from foldlex.structures.download.ids import short_pdb_id
from foldlex.structures.download.services import PUBLIC
from foldlex.structures.formats import CIF_START, unpack
from foldlex.structures.limits import MAX_FILE_BYTES
from foldlex.structures.skips import Cause, UnusableFile

MAX_ANSWER_BYTES = 20_000_000
CLOSED_BEFORE_ATOMS = re.compile(rb"\n# *\nloop_\n_atom_site\.")
ATOM_ROW = (b"ATOM", b"HETATM")
MODEL_OF_ACCESSION = re.compile(r"AF-(.+)-F(\d+)")


def pdb_entry(fetcher: Fetcher, base: str, entry: str) -> Path:
    """Always mmCIF, since large and new entries have no file in the PDB format."""

    def download(path: Path) -> None:
        spellings = dict.fromkeys([entry, short_pdb_id(entry)])
        for name in (spelling + suffix for spelling in spellings for suffix in (".cif.gz", ".cif")):
            try:
                return fetcher.fetch(f"{base}/{name}", path, _check_and_pack, MAX_FILE_BYTES)
            except DownloadError as error:
                if error.cause != NOT_FOUND:
                    raise
        raise DownloadError(NOT_FOUND, f"{base} has no entry {entry}")

    return fetcher.cached(f"pdb/{short_pdb_id(entry)}.cif.gz", download)


def pdb_chain(fetcher: Fetcher, entry: Path, chain: str) -> Path:
    """One chain of a cached entry's first model, as a file of its own."""

    def extract(path: Path) -> None:
        text = unpack(entry.read_bytes())
        names = [each.name for each in protein_chains(text)]
        matches = [chain] if chain in names else [name for name in names if name == chain.upper()]
        if not matches:
            raise DownloadError("no such chain", f"its protein chains are {', '.join(names)}")
        structure = gemmi.read_structure_string(text, format=gemmi.CoorFormat.Detect)
        del structure[1:]
        structure = gemmi.Selection(f"/*/{matches[0]}").copy_structure_selection(structure)
        groups = gemmi.MmcifOutputGroups(False)
        groups.block_name = groups.entry = groups.title_keywords = groups.exptl = True
        groups.entity = groups.atoms = groups.group_pdb = True
        _write_packed(path, structure.make_mmcif_document(groups).as_string().encode())

    # In hexadecimal, since chains A and a would be one file on some file systems.
    name = f"chains/{entry.name.partition('.')[0]}_{chain.encode().hex()}.cif.gz"
    try:
        return fetcher.cached(name, extract)
    except UnusableFile as error:
        raise DownloadError(error.cause.value, f"{entry}: {error}; use --refresh") from error


def alphafold_model(fetcher: Fetcher, base: str, model: str) -> Path:
    """The API names the current version's file; the addresses of old versions stop working."""

    def download(path: Path) -> None:
        match = MODEL_OF_ACCESSION.fullmatch(model)
        url = f"{base}/api/prediction/{match[1] if match else model}"
        entries = fetcher.fetch(url, path, _read_answer, MAX_ANSWER_BYTES)
        accession = match[1] if match and match[2] == "1" else None
        address = str(_choose(entries, model, accession)["cifUrl"])
        if address.startswith(f"{PUBLIC.alphafold}/"):  # A mirror may repeat the public answer.
            address = base + address.removeprefix(PUBLIC.alphafold)
        address = urljoin(url, address)
        if not is_remote(address):
            raise DownloadError(BAD_RESPONSE, f"{url} names no web address for the model")
        fetcher.fetch(address, path, _check_and_pack, MAX_FILE_BYTES)

    return fetcher.cached(f"alphafold/{model}.cif.gz", download)


def _read_answer(path: Path) -> list[dict[str, Any]]:
    answer = json.loads(path.read_bytes()) or []
    if not isinstance(answer, list) or not all(isinstance(entry, dict) for entry in answer):
        raise ValueError("the answer is not a list of models")
    return [entry for entry in answer if entry.get("cifUrl")]


def _choose(entries: list[dict[str, Any]], model: str, accession: str | None) -> dict[str, Any]:
    """The answer also lists isoforms and complexes, in no useful order."""
    named = [entry for entry in entries if entry.get("modelEntityId") == model]
    of_accession = [
        entry
        for entry in entries
        if accession and entry.get("uniprotAccession") == accession and not entry.get("isComplex")
    ]
    if not named and not of_accession:
        others = ", ".join(str(entry.get("modelEntityId")) for entry in entries)
        raise DownloadError(
            NOT_FOUND, f"no model {model}" + (f"; there are {others}" if others else "")
        )
    return (named or of_accession)[0]


def _check_and_pack(path: Path) -> None:
    data, text = path.read_bytes(), b""
    try:
        text = unpack(data)
        protein_chains(text)
    except UnusableFile as error:
        if error.cause is Cause.TOO_LARGE or (
            error.cause is Cause.NO_PROTEIN and CIF_START.match(text) and b"_atom_site." in text
        ):
            raise DownloadError(error.cause.value, str(error)) from error
        raise ValueError(str(error)) from error
    if text is data:
        if _ends_among_atoms(text):
            raise ValueError("the file is cut off")
        _write_packed(path, text)


def _ends_among_atoms(text: bytes) -> bool:
    """A server need not state the length, but the archives close every table with a "#" line."""
    closes_tables = b"\n_audit_conform." in text and CLOSED_BEFORE_ATOMS.search(text) is not None
    return closes_tables and text[-1000:].rstrip().rpartition(b"\n")[2].startswith(ATOM_ROW)


def _write_packed(path: Path, text: bytes) -> None:
    path.write_bytes(gzip.compress(text, compresslevel=3, mtime=0))
