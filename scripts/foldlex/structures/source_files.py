"""Open the files that some chains came from once more, this time for all their atoms."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import gemmi

from foldlex.structures import limits
from foldlex.structures.archives import Member, map_members
from foldlex.structures.files import read_bytes
from foldlex.structures.formats import BINARY_CIF_START, CIF_START, decoded, unpack
from foldlex.structures.listing import ARCHIVES, InputFile, Kind, list_input_files
from foldlex.structures.mmcif import whole_structures
from foldlex.structures.pdb import INDENT, Z_POINT, atom_record
from foldlex.structures.skips import UnusableFile

PDB_COLUMNS = 78  # Up to the element. In the charge's place, old files have a line number.
_ATOM_RECORDS = (b"ATOM", b"HETATM")
_LEFT_ALIGNED_CA = re.compile(rb"ATOM.{8}CA  ")


def open_source_files(files: Iterable[str]) -> Iterator[tuple[str, gemmi.Structure]]:
    """Each of `files` that can still be read, with its content; once for each of its data blocks.

    `files` are named as in a structures table, where a member of an archive is ``archive/member``.
    """
    for file, data in _contents(files):
        try:
            structures = _parse(decoded(unpack(data)))
        except (UnusableFile, RuntimeError, ValueError, IndexError):
            continue
        yield from ((file, structure) for structure in structures)


def _contents(files: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    wanted: dict[Path, dict[str, str]] = defaultdict(dict)  # By file on disk, then path inside it.
    for file in files:
        path = Path(file)
        with suppress(OSError, StopIteration):
            on_disk = next(each for each in (path, *path.parents) if each.is_file())
            wanted[on_disk][path.relative_to(on_disk).as_posix()] = file
    for on_disk, members in wanted.items():
        (listed,) = list_input_files(on_disk)
        with suppress(UnusableFile):
            if listed.kind in ARCHIVES:
                yield from _archive_contents(listed, members)
            elif listed.kind is Kind.STRUCTURE and "." in members:
                limits.check_size(listed.size)
                yield members["."], read_bytes(listed.path)


def _archive_contents(archive: InputFile, wanted: dict[str, str]) -> Iterator[tuple[str, bytes]]:
    def take(member: Member) -> tuple[str, bytes] | None:
        if member.relative not in wanted:
            return None
        limits.check_size(member.size)
        return wanted[member.relative], member.read()

    return filter(None, map_members(archive, take))


def _parse(data: bytes) -> list[gemmi.Structure]:
    is_binary = BINARY_CIF_START.match(data) is not None
    if is_binary or CIF_START.match(data):
        return whole_structures(data, is_binary)
    data = INDENT.sub(b"", data)
    lines = data.splitlines()
    if any(line[Z_POINT : Z_POINT + 1] != b"." for line in lines if line.startswith(_ATOM_RECORDS)):
        return [_from_shifted_lines(lines)]
    structure = gemmi.read_pdb_string(data, max_line_length=PDB_COLUMNS, split_chain_on_ter=True)
    if _LEFT_ALIGNED_CA.search(data):
        _mend_elements(structure)
    return [structure]


def _mend_elements(structure: gemmi.Structure) -> None:
    """CHARMM starts every atom's name in the column that would make CA calcium and HG1 mercury."""
    for residue in (each for model in structure for chain in model for each in chain):
        alpha_carbon = residue.find_atom("CA", "*")
        if alpha_carbon and alpha_carbon.element.name == "Ca" and residue.find_atom("N", "*"):
            for atom in residue:
                atom.element = _element_by_name(atom.name)


def _element_by_name(atom: str) -> gemmi.Element:
    """That of an atom of an amino acid."""
    return gemmi.Element("Se" if atom == "SE" else atom.lstrip("0123456789")[:1])


def _from_shifted_lines(lines: list[bytes]) -> gemmi.Structure:
    """A PDB file in which a long chain name, say, pushed the columns aside; gemmi misreads it."""
    structure, record = gemmi.Structure(), None
    for line in lines:
        if line.startswith(b"MODEL") or not len(structure):
            model, last_chain, last_residue = structure.add_model(gemmi.Model(0)), None, None
        if not line.startswith(_ATOM_RECORDS):
            continue
        record = atom_record(line.rstrip(), record)
        if record.chain != last_chain:
            chain, last_chain = model.add_chain(gemmi.Chain(record.chain.decode())), record.chain
        if (position := (record.chain, record.number, record.insertion_code)) != last_residue:
            residue, last_residue = chain.add_residue(gemmi.Residue()), position
            residue.name, residue.het_flag = record.residue_name.decode(), "AH"[record.hetero]
            residue.seqid = gemmi.SeqId(record.number, record.insertion_code.decode() or " ")
        atom, last_word = residue.add_atom(gemmi.Atom()), line.split()[-1].decode()
        atom.name, atom.altloc = record.name.decode(), record.altloc.decode() or "\0"
        atom.pos, atom.b_iso = gemmi.Position(*record.xyz), record.b_factor
        atom.element = (
            gemmi.Element(last_word) if last_word.isalpha() else _element_by_name(atom.name)
        )
    return structure
