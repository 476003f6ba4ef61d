"""Write superposed molecules: as PDB, or as mmCIF where PDB cannot hold them."""

import hashlib
import logging
import string
from collections.abc import Mapping, Sequence
from itertools import count, product
from pathlib import Path
from urllib.parse import quote

import gemmi
import numpy as np

from foldlex.core.errors import InputError
from foldlex.io.atomic import atomic_path
from foldlex.io.outputs import check_outputs, starts_like
from foldlex.io.ownership import OwnedFolder
from foldlex.structures.molecules import Molecule

log = logging.getLogger(__name__)

FILES_AT_ONCE = 250  # For a caller with very many: the atoms of so many files fit in memory.
CIF_BLOCK = "superposed_by_foldlex"
MAX_NAME_LENGTH = 100
CHAIN_LETTERS = string.ascii_uppercase + string.ascii_lowercase + string.digits

# What the fixed columns of the PDB format can hold.
PDB_SERIALS = 99_999
PDB_NUMBERS = range(-999, 10_000)
PDB_COORDINATES = (-999.999, 9999.999)
PDB_B_FACTORS = (-99.99, 999.99)


def write_superposed(molecules: Sequence[Molecule], path: Path) -> Path:
    """Write one file, whose name the user gave. Returns its path: a .cif if PDB cannot hold it."""
    if path.suffix.lower() not in (".pdb", ".cif"):
        raise InputError(f"{path}: a superposition's name must end in .pdb or .cif")
    text, suffix = _as_text(molecules, try_pdb=path.suffix.lower() == ".pdb")
    if suffix != path.suffix.lower():
        path = path.with_suffix(suffix)
        check_outputs(implied={path: starts_like(f"data_{CIF_BLOCK}\n")})
        log.warning("The PDB format cannot hold these structures, so they go to %s", path)
    with atomic_path(path) as partial:
        partial.write_text(text, "utf-8")
    return path


def write_superposed_into(
    folder: OwnedFolder, files: Mapping[str, Sequence[Molecule]]
) -> list[str]:
    """Write the molecules of each file, which is named without .pdb or .cif; the whole names."""
    texts = {}
    for stem, molecules in files.items():
        text, suffix = _as_text(molecules, try_pdb=True)
        texts[stem + suffix] = text
    folder.claim(texts)
    for name, text in texts.items():
        with atomic_path(folder.path / name) as partial:
            partial.write_text(text, "utf-8")
        folder.adopt(name)
    return list(texts)


def safe_file_name(id_: str) -> str:
    """An id as part of a file's name: never a path, a hidden file or an option, and unique."""
    name = quote(id_, safe="")
    if name.startswith((".", "-")):
        name = f"%{ord(name[0]):02X}{name[1:]}"
    if len(name) > MAX_NAME_LENGTH:
        name = f"{name[: MAX_NAME_LENGTH - 17]}~{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return name


def _as_text(molecules: Sequence[Molecule], try_pdb: bool) -> tuple[str, str]:
    """A file's content and suffix. It starts by saying where each chain comes from."""
    structure, remarks = gemmi.Structure(), []
    model = structure.add_model(gemmi.Model(1))
    for molecule, names in zip(molecules, _chain_names(molecules), strict=True):
        transform = gemmi.Transform()
        transform.mat.fromlist(molecule.transform[:, :3].tolist())
        transform.vec.fromlist(molecule.transform[:, 3].tolist())
        for original, name in zip(molecule.chains, names, strict=True):
            chain = model.add_chain(original)
            chain.name = name
            chain.whole().transform_pos_and_adp(transform)
            remarks.append(f"chain {name} is chain {original.name!a} of {molecule.title!a}")
    if try_pdb and _fits_pdb(structure):
        structure.raw_remarks = [f"REMARK 999 {remark}" for remark in remarks]
        options = gemmi.PdbWriteOptions(cryst1_record=False, seqres_records=False)
        return structure.make_pdb_string(options), ".pdb"
    _describe_entities(structure)
    structure.name = CIF_BLOCK
    groups = gemmi.MmcifOutputGroups(True, cell=False, symmetry=False, auth_all=True)
    first_line, _, rest = structure.make_mmcif_block(groups).as_string().partition("\n")
    return "\n".join([first_line, *(f"# {remark}" for remark in remarks), rest]), ".cif"


def _chain_names(molecules: Sequence[Molecule]) -> list[list[str]]:
    """A name for each chain: the one asked for, or else its own, or else the first that is free."""
    names = [[*each.names, *[""] * (len(each.chains) - len(each.names))] for each in molecules]
    taken = {"", *(name for each in molecules for name in each.names)}
    for molecule, chosen in zip(molecules, names, strict=True):
        for n, chain in enumerate(molecule.chains):
            if not chosen[n] and chain.name not in taken:
                chosen[n] = chain.name
                taken.add(chain.name)
    every = ("".join(word) for size in count(1) for word in product(CHAIN_LETTERS, repeat=size))
    free = (name for name in every if name not in taken)
    return [[name or next(free) for name in chosen] for chosen in names]


def _fits_pdb(structure: gemmi.Structure) -> bool:
    model = structure[0]
    if model.count_atom_sites() + len(model) > PDB_SERIALS:  # Each TER line takes a number too.
        return False
    for chain in model:
        if len(chain.name) > 1:
            return False
        for residue in chain:
            if len(residue.name) > 3 or residue.seqid.num not in PDB_NUMBERS:
                return False
    box = structure.calculate_box()
    corners = np.array([box.minimum.tolist(), box.maximum.tolist()])
    lowest_b, highest_b = model.calculate_b_iso_range()
    return not (
        corners.min() < PDB_COORDINATES[0]
        or corners.max() > PDB_COORDINATES[1]
        or lowest_b < PDB_B_FACTORS[0]
        or highest_b > PDB_B_FACTORS[1]
        or any(len(site.atom.name) > 4 for site in model.all())
    )


def _describe_entities(structure: gemmi.Structure) -> None:
    """Give mmCIF its entities and label_seq_id, from which viewers tell how residues are joined."""
    for chain in structure[0]:
        for residue in chain:
            residue.entity_id, residue.label_seq = "", None
    structure.assign_subchains(force=True)
    structure.ensure_entities()
    for chain in structure[0]:
        if polymer := chain.get_polymer():
            structure.get_entity_of(polymer).full_sequence = polymer.extract_sequence()
    structure.assign_label_seq_id(force=True)
