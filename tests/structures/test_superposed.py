"""Superposed files hold all atoms of their chains, as long as the source is at hand."""

import tarfile

import gemmi
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from foldlex import InputError, Structures, read_structures
from foldlex.structures.molecules import read_molecules
from foldlex.structures.superposed import write_superposed
from structures.samples import example_text

MOVE = np.c_[Rotation.random(rng=0).as_matrix(), [10, -20, 5]]


def add_ligand(chain, name, number, position):
    residue = chain.add_residue(gemmi.Residue())
    residue.name, residue.seqid, residue.het_flag = name, gemmi.SeqId(number, " "), "H"
    atom = residue.add_atom(gemmi.Atom())
    atom.name, atom.element, atom.pos, atom.b_iso = "O1", gemmi.Element("O"), position, 33.25


@pytest.fixture
def entry():
    """Chains A and D, a ligand and a water of A, and two ligands as chains: L near, M far off."""
    structure = gemmi.read_pdb_string(example_text("1ubi_A"))
    model = structure[0]
    model.add_chain(gemmi.read_pdb_string(example_text("1tii_D"))[0][0])
    end = model["A"][-1]["CA"][0].pos
    add_ligand(model["A"], "LIG", 100, end + gemmi.Position(4, 0, 0))
    add_ligand(model["A"], "HOH", 101, end + gemmi.Position(0, 12, 0))
    add_ligand(model.add_chain(gemmi.Chain("L")), "NEA", 1, end + gemmi.Position(0, 0, 4))
    add_ligand(model.add_chain(gemmi.Chain("M")), "FAR", 1, gemmi.Position(300, 0, 0))
    structure.add_entity_types(overwrite=True)
    structure.setup_entities()
    return structure


def saved(structure, path):
    as_cif = path.suffix == ".cif"
    path.write_text(
        structure.make_mmcif_block().as_string() if as_cif else structure.make_pdb_string()
    )
    return path


def written(structures, path, rows=(0,), **options):
    (molecule,) = read_molecules(structures, [rows], **options)
    return gemmi.read_structure(str(write_superposed([molecule.moved(MOVE)], path)))[0]


def assert_moved(chain, original):
    pairs = list(
        zip(*([(r, a) for r in each for a in r] for each in (chain, original)), strict=True)
    )
    for (residue, atom), (old_residue, old) in pairs:
        assert (residue.name, residue.seqid) == (old_residue.name, old_residue.seqid)
        assert (atom.name, atom.element) == (old.name, old.element)
        assert atom.b_iso == pytest.approx(old.b_iso, abs=0.01)
        assert atom.pos.tolist() == pytest.approx(MOVE @ [*old.pos.tolist(), 1], abs=0.002)


@pytest.mark.parametrize("source", ["in.pdb", "in.cif", "in.tar.gz"])
@pytest.mark.parametrize("output", ["out.pdb", "out.cif"])
def test_a_chain_comes_with_all_its_atoms_and_ligands(entry, tmp_path, source, output):
    if source.endswith(".gz"):
        with tarfile.open(tmp_path / source, "w:gz") as archive:
            archive.add(saved(entry, tmp_path / "x.pdb"), "models/x.pdb")
    else:
        saved(entry, tmp_path / source)
    model = written(read_structures(tmp_path / source), tmp_path / output)
    assert [chain.name for chain in model] == ["A", "L"]
    for chain in model:
        assert_moved(chain, entry[0][chain.name])


def test_whole_files_keep_their_chains_apart(entry, tmp_path):
    structures = read_structures(saved(entry, tmp_path / "in.pdb"))
    one, other = read_molecules(structures, [[1], [0]], whole_files=True)
    path = write_superposed([one.moved(MOVE, ["A"]), other.moved(MOVE, ["B"])], tmp_path / "o.pdb")
    model = gemmi.read_structure(str(path))[0]
    assert [chain.name for chain in model] == list("ACLMBDEF")
    for chain, name in zip(model, "DALMADLM", strict=True):
        assert_moved(chain, entry[0][name])
    assert "chain C is chain 'A' of 'in_D'" in path.read_text()


def test_a_domain_brings_only_the_ligands_that_it_touches(entry, tmp_path):
    (tmp_path / "cuts.tsv").write_text("domain\tstructure\trange\na\tin_A\t1-20\nb\tin_A\t60-76\n")
    structures = read_structures(saved(entry, tmp_path / "in.pdb"), domains=tmp_path / "cuts.tsv")
    first, last = (written(structures, tmp_path / "out.pdb", [row]) for row in (0, 1))
    assert [residue.seqid.num for chain in first for residue in chain] == list(range(1, 21))
    assert [residue.name for chain in last for residue in chain][17:] == ["LIG", "NEA"]


def test_the_model_that_was_read_is_written(entry, tmp_path):
    second = entry.add_model(entry[0].clone())
    second.num = 2
    second.transform_pos_and_adp(gemmi.Transform(gemmi.Mat33(), gemmi.Vec3(1, 2, 3)))
    structures = read_structures(saved(entry, tmp_path / "in.pdb"), models="all", chains="A")
    assert_moved(written(structures, tmp_path / "out.pdb", [1])["A"], entry[1]["A"])


def test_a_copy_made_by_an_assemblys_operator_is_found(entry, tmp_path):
    rows = [[0, -1, 0, 50], [1, 0, 0, 0], [0, 0, 1, 0]]
    header = "REMARK 350 BIOMOLECULE: 1\nREMARK 350 APPLY THE FOLLOWING TO CHAINS: A\n" + "".join(
        f"REMARK 350   BIOMT{n}   1{x:10.6f}{y:10.6f}{z:10.6f}{shift:15.5f}\n"
        for n, (x, y, z, shift) in enumerate(rows, 1)
    )
    (tmp_path / "in.pdb").write_text(header + entry.make_pdb_string())
    frame = read_structures(tmp_path / "in.pdb", chains="A").to_frame()
    frame["ca"] = [np.c_[frame.ca[0].reshape(-1, 3), np.ones(76)] @ np.transpose(rows)]
    turn = gemmi.Mat33([row[:3] for row in rows])
    entry[0].transform_pos_and_adp(gemmi.Transform(turn, gemmi.Vec3(50, 0, 0)))
    assert_moved(written(Structures.from_frame(frame), tmp_path / "out.pdb")["A"], entry[0]["A"])


@pytest.mark.parametrize("change", ["deleted", "garbled", "one atom moved", "mutated"])
def test_a_file_that_is_no_longer_the_same_leaves_the_trace(entry, tmp_path, caplog, change):
    path = saved(entry, tmp_path / "in.pdb")
    structures, expected = (
        read_structures(path),
        gemmi.Selection("//A/*/CA").copy_model_selection(entry[0]),
    )
    if change == "deleted":
        path.unlink()
    elif change == "garbled":
        path.write_bytes(b"\x1f\x8bnothing")
    else:
        if change == "mutated":
            entry[0]["A"][5].name = "TRP"
        else:
            entry[0]["A"][5]["CA"][0].pos += gemmi.Position(0, 0.1, 0)
        saved(entry, path)
    (chain,) = written(structures, tmp_path / "out.pdb")
    assert_moved(chain, expected["A"])
    assert "only the Cα atoms of 1 chain" in caplog.text


@pytest.mark.parametrize("excess", ["chain", "ligand", "number", "coordinate"])
def test_mmcif_is_written_where_pdb_cannot_hold_it(entry, tmp_path, excess):
    chain = entry[0]["A"]
    if excess == "chain":
        chain.name = "nanobody"
    elif excess == "ligand":
        chain[-2].name = "A1LIG"
    elif excess == "number":
        chain[-1].seqid.num = 12_345
    else:
        chain[-1][0].pos = gemmi.Position(-5000, -5000, -5000)
    structures = read_structures(saved(entry, tmp_path / "in.cif"), chains=chain.name)
    assert_moved(written(structures, tmp_path / "out.pdb")[chain.name], chain)
    assert not (tmp_path / "out.pdb").exists()
    (tmp_path / "out.cif").write_text("my own")
    with pytest.raises(InputError, match="would be replaced"):
        written(structures, tmp_path / "out.pdb")


def test_columns_that_a_long_chain_name_pushed_aside(tmp_path):
    lines = [line for line in example_text("1ubi_A").splitlines() if line.startswith("ATOM")]
    (tmp_path / "in.pdb").write_text("".join(f"{line[:22]}BC{line[22:]}\n" for line in lines))
    model = written(read_structures(tmp_path / "in.pdb"), tmp_path / "out.cif")
    assert_moved(model["ABC"], gemmi.read_pdb_string(example_text("1ubi_A"))[0]["A"])


def test_left_aligned_atom_names_do_not_become_metals(tmp_path):
    lines = [line for line in example_text("1ubi_A").splitlines() if line.startswith("ATOM")]
    source = tmp_path / "charmm.pdb"
    source.write_text("".join(f"{line[:12]}{line[13:16]} {line[16:66]}\n" for line in lines))
    (chain,) = written(read_structures(source), tmp_path / "out.pdb")
    elements = {(atom.name, atom.element.name) for residue in chain for atom in residue}
    assert ("CA", "C") in elements
    assert all(name[0] == element for name, element in elements)
