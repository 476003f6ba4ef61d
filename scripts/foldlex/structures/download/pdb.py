"""PDB entries, their assemblies and their chains, each cached as gzipped mmCIF."""

import json
from collections.abc import Callable
from pathlib import Path

import gemmi

from foldlex.structures.download.fetcher import (
    NOT_FOUND,
    DownloadError,
    Fetched,
    Fetcher,
    write_gzipped,
)
from foldlex.structures.download.ids import Request, short_pdb_id
from foldlex.structures.formats import CIF_START, chain_names, unpack
from foldlex.structures.skips import UnusableFile

OBSOLETE = "obsolete"


class PdbEntry:
    """One entry or assembly, which is fetched once however many of its chains are asked for."""

    def __init__(self, fetcher: Fetcher, base: str, name: str) -> None:
        self._fetcher, self._base = fetcher, base
        entry, _, assembly = name.partition("-")
        self._lacks_assembly: DownloadError | None = None
        try:
            self._path = self._fetch(name)
        except DownloadError as error:
            if not assembly or error.cause != NOT_FOUND:
                raise
            # Not every mirror has assemblies, but their first copy of a chain is the entry's.
            self._path, self._lacks_assembly = self._fetch(entry), error
        self._stem = self._path.name.partition(".")[0]
        self._successors = self._read_successors()

    def file(self, request: Request) -> Fetched:
        """The whole file, or the one chain that `request` names."""
        if self._lacks_assembly and (not request.chain or "-" in request.chain):
            raise self._lacks_assembly
        path = self._chain(request.chain) if request.chain else self._path
        if self._successors is None:
            return Fetched(f"{request.name}.cif.gz", path)
        successors = ", ".join(self._successors)
        detail = f"replaced by {successors}" if successors else "withdrawn without a successor"
        return Fetched(f"{request.name}.cif.gz", path, OBSOLETE, detail)

    def _fetch(self, entry: str) -> Path:
        """Always mmCIF, since large and new entries have no file in the PDB format."""

        def download(path: Path) -> None:
            for spelling in dict.fromkeys([entry, short_pdb_id(entry)]):
                for suffix in (".cif.gz", ".cif"):
                    try:
                        return self._fetcher.fetch_structure(
                            f"{self._base}/{spelling}{suffix}", path
                        )
                    except DownloadError as error:
                        if error.cause != NOT_FOUND:
                            raise
            raise DownloadError(NOT_FOUND, f"{self._base} has no entry {entry}")

        return self._fetcher.cached(f"pdb/{short_pdb_id(entry)}.cif.gz", download)

    def _read_successors(self) -> list[str] | None:
        """The entry's status is cached too, so that a second run unpacks nothing."""

        def write(path: Path, text: bytes) -> None:
            path.write_text(json.dumps(_successors(text)))

        return json.loads(self._derived(f"status/{self._stem}.json", write).read_bytes())

    def _chain(self, chain: str) -> Path:
        # In hexadecimal, since chains A and a would be one file on some file systems.
        name = f"pdb-chains/{self._stem}_{chain.encode().hex()}.cif.gz"
        return self._derived(name, lambda path, text: write_gzipped(path, _one_chain(text, chain)))

    def _derived(self, name: str, write: Callable[[Path, bytes], None]) -> Path:
        """The cache's file `name`, which `write` makes from the entry's text."""
        try:
            return self._fetcher.cached(
                name, lambda path: write(path, unpack(self._path.read_bytes()))
            )
        except UnusableFile as error:
            detail = f"{self._path}: {error}; use --refresh"
            raise DownloadError(error.cause.value, detail) from error


def _successors(text: bytes) -> list[str] | None:
    """The ids that replace an obsolete entry, of which there may be none; None if it is current."""
    if b"OBS" not in text or not CIF_START.match(text):
        return None
    block = gemmi.cif.read_string(text)[0]
    status = map(gemmi.cif.as_string, block.find_values("_pdbx_database_status.status_code"))
    # A current entry has this table too, to say with SPRSDE what it supersedes.
    history = block.find("_pdbx_database_PDB_obs_spr.", ["id", "pdb_id"])
    replacements = [row.str(1).lower() for row in history if row.str(0) == "OBSLTE"]
    if "OBS" not in status and not replacements:
        return None
    return [id_ for ids in replacements for id_ in ids.replace(",", " ").split() if id_ != "none"]


def _one_chain(text: bytes, chain: str) -> bytes:
    """An mmCIF file of one chain, in every model."""
    names = list(dict.fromkeys(chain_names(text)))
    name = chain if chain in names else chain.upper()
    if name not in names:
        raise DownloadError("no such chain", f"its protein chains are {', '.join(names)}")
    structure = gemmi.read_structure_string(text, format=gemmi.CoorFormat.Detect)
    for model in structure:
        for other in {each.name for each in model} - {name}:
            model.remove_chain(other)
    groups = gemmi.MmcifOutputGroups(False)
    groups.block_name = groups.entry = groups.title_keywords = groups.exptl = True
    groups.entity = groups.atoms = groups.group_pdb = True
    return structure.make_mmcif_document(groups).as_string().encode()
