"""Biological assemblies, from a file's records and from the models of an assembly file."""

import gemmi
import numpy as np
import pytest

from foldlex import InputError, read_structures
from foldlex.structures import limits
from foldlex.structures.molecules import read_molecules
from structures.samples import cif_text, example_ca, pdb_text

CA = example_ca()
ATOMS = pdb_text(CA, "A") + "TER\n" + pdb_text(CA + 30, "B")
STAY, TURN, LIFT = (
    np.eye(3, 4),
    np.array([[0, -1, 0, 50], [1, 0, 0, 0], [0, 0, 1, 0]]),
    np.eye(3, 4),
)
LIFT[2, 3] = 40


def applied(operator, ca):
    return ca @ operator[:, :3].T + operator[:, 3]


def remark_350(number, chains, operators):
    lines = [f"BIOMOLECULE: {number}", f"APPLY THE FOLLOWING TO CHAINS: {chains}"]
    for serial, operator in enumerate(operators, 1):
        for n, (x, y, z, shift) in enumerate(operator, 1):
            lines.append(f"  BIOMT{n}{serial:4}{x:10.6f}{y:10.6f}{z:10.6f}{shift:15.5f}")
    return "".join(f"REMARK 350 {line}\n" for line in lines)


def cif_with(expression):
    """Its one assembly is made of chain B, which mmCIF's records know by another name."""
    block = gemmi.cif.read_string(cif_text(ATOMS))[0]
    label = block.find_values("_atom_site.label_asym_id")[-1]
    steps = {"assembly_id": ["1"], "oper_expression": [expression], "asym_id_list": [label]}
    block.set_mmcif_category("_pdbx_struct_assembly_gen", steps)
    operators, columns = np.array([STAY, TURN, LIFT]), {"id": ["1", "2", "X0"]}
    for i in range(3):
        columns |= {f"matrix[{i + 1}][{j + 1}]": operators[:, i, j].tolist() for j in range(3)}
        columns[f"vector[{i + 1}]"] = operators[:, i, 3].tolist()
    block.set_mmcif_category("_pdbx_struct_oper_list", columns)
    return block.as_string()


def assert_chains(structures, wanted):
    frame = structures.to_frame().set_index("chain")
    assert sorted(frame.index) == sorted(wanted)
    for name, ca in wanted.items():
        assert frame.ca[name].reshape(-1, 3) == pytest.approx(ca, abs=2e-3)


def test_each_assembly_of_a_pdb_file_is_built_on_request_only(tmp_path):
    path, cache = tmp_path / "x.pdb", tmp_path / "cache.npz"
    path.write_text(remark_350(1, "A", [STAY, TURN]) + remark_350(2, "B", [LIFT]) + ATOMS)
    assert_chains(read_structures(path, cache=cache), {"A": CA, "B": CA + 30})
    first = read_structures(path, assembly=1, cache=cache)
    assert_chains(first, {"A": CA, "A-2": applied(TURN, CA)})
    assert first.ids == ["x_A", "x_A-2"] and first.skipped["id"].to_pylist() == ["x_B"]
    assert_chains(read_structures(path, assembly=2), {"B": applied(LIFT, CA + 30)})
    assert_chains(
        read_structures(gemmi.read_pdb(str(path)), assembly=2), {"B": applied(LIFT, CA + 30)}
    )
    with pytest.raises(InputError, match="no assembly 3; the file describes only 1, 2"):
        read_structures(path, assembly=3)


def test_an_assembly_file_that_kept_its_records_is_not_built_again():
    assert len(read_structures({"1abc-assembly1": cif_with("1,2,X0")}, assembly=1)) == 2


def test_a_file_without_records_is_its_own_first_assembly():
    assert_chains(read_structures(ATOMS, assembly=1), {"A": CA, "B": CA + 30})
    with pytest.raises(InputError, match="describes no assemblies"):
        read_structures(cif_text(ATOMS), assembly=2)


def test_a_product_of_operators_applies_the_last_first(tmp_path, caplog):
    (tmp_path / "x.cif").write_text(cif_with("(1-2)(2,X0)"))
    structures = read_structures(tmp_path / "x.cif", assembly=1)
    places = [applied(a, applied(b, CA + 30)) for a in (STAY, TURN) for b in (TURN, LIFT)]
    assert_chains(structures, dict(zip(["B", "B-2", "B-3", "B-4"], places, strict=True)))
    read_molecules(structures, [range(4)])
    assert "only the Cα" not in caplog.text  # Each copy was traced back to the file's atoms.


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("1,7", "operator 7"),
        ("1-999999999", "too large"),
        ("(1,2)" * 40, "too large"),
        ("2-1", "none of the file's protein chains"),
    ],
)
def test_faulty_records_are_refused_and_matter_only_on_request(expression, message):
    assert len(read_structures(cif_with(expression))) == 2
    with pytest.raises(InputError, match=message):
        read_structures(cif_with(expression), assembly=1)


@pytest.mark.parametrize(
    ("good", "bad"),
    [("BIOMT3   2", "BIOMT    2"), ("APPLY THE", "APPLY  A"), ("-1.000000", "-7.000000")],
)
def test_a_garbled_remark_gives_no_wrong_assembly(good, bad):
    with pytest.raises(InputError, match="damaged"):
        read_structures(remark_350(1, "A", [STAY, TURN]).replace(good, bad) + ATOMS, assembly=1)


def test_an_assembly_of_too_many_residues_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_RESIDUES", 500)
    with pytest.raises(InputError, match="residues in the assembly"):
        read_structures(remark_350(1, "A, B", [STAY] * 4) + ATOMS, assembly=1)


@pytest.mark.parametrize(
    ("name", "header", "is_joined"),
    [
        ("x.pdb1", "", True),
        ("x.pdb", f"HEADER{'':56}XXXX\nEXPDTA    X-RAY DIFFRACTION\n", True),
        ("x.pdb", "EXPDTA    X-RAY DIFFRACTION\n", False),
        ("x.pdb1", "EXPDTA    SOLUTION NMR\n", False),
    ],
)
def test_the_models_of_an_assembly_file_are_one_structure(tmp_path, name, header, is_joined):
    models = "".join(f"MODEL\n{pdb_text(ca)}ENDMDL\n" for ca in (CA, applied(TURN, CA)))
    (tmp_path / name).write_text(header + models)
    structures = read_structures(tmp_path / name)
    assert_chains(structures, {"A": CA, "A-2": applied(TURN, CA)} if is_joined else {"A": CA})
    assert set(structures.table["structure"].to_pylist()) == {"x"}
    assert read_structures(tmp_path / name, models="all").ids == ["x_model1", "x_model2"]
