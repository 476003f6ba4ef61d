import io

import gemmi
import numpy as np
import pytest
from Bio.PDB import MMCIFParser, PDBParser
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord

from foldlex.core.errors import InputError
from foldlex.domains.reading import read_structures
from foldlex.structures.sources import as_structures, is_in_memory
from structures.samples import causes, cif_text, column, example_ca, example_text, pdb_text, write

CA = example_ca()
COMPARED = ["chain", "sequence", "ca", "residue_numbers", "insertion_codes", "plddt", "breaks"]
SCORES = 70 + (np.linalg.norm(CA[:, None] - CA, axis=2) < 10).sum(axis=1) * 0.9
TEXTS = {
    "insertion codes": example_text("1abi_H"),
    "alternatives": example_text("1ejg_A"),
    "predicted dimer": pdb_text(CA, b=SCORES) + pdb_text(CA + 30, "B", b=SCORES),
}


def from_biotite(text):
    pdb = pytest.importorskip("biotite.structure.io.pdb")
    return pdb.PDBFile.read(io.StringIO(text)).get_structure(extra_fields=["b_factor"])


FORMS = {
    "PDB text": str,
    "mmCIF text": cif_text,
    "bytes": str.encode,
    "open text": io.StringIO,
    "open bytes": lambda text: io.BytesIO(text.encode()),
    "gemmi document": lambda text: gemmi.cif.read_string(cif_text(text)),
    "gemmi block": lambda text: gemmi.cif.read_string(cif_text(text)).sole_block(),
    "gemmi": gemmi.read_pdb_string,
    "gemmi model": lambda text: gemmi.read_pdb_string(text)[0],
    "Biopython": lambda text: PDBParser(QUIET=True).get_structure("x", io.StringIO(text)),
    "Biopython model": lambda text: MMCIFParser(QUIET=True).get_structure(
        "x", io.StringIO(cif_text(text))
    )[0],
    "biotite stack": from_biotite,
    "biotite array": lambda text: from_biotite(text)[0],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", TEXTS)
def test_a_structure_in_memory_gives_what_its_file_does(tmp_path, form, name):
    expected = read_structures(write(tmp_path / "x.pdb", TEXTS[name]))
    source = FORMS[form](TEXTS[name])
    assert is_in_memory(source)
    assert as_structures(source).table.select(COMPARED) == expected.table.select(COMPARED)
    assert read_structures({"x": FORMS[form](TEXTS[name])}).ids == expected.ids


def test_single_chains_lists_and_mixtures(tmp_path):
    dimer = TEXTS["predicted dimer"]
    structure = FORMS["Biopython"](dimer)
    chains = [structure[0]["B"], gemmi.read_pdb_string(dimer)[0]["A"]]
    assert column(read_structures(chains), "chain") == {"structure_1": "B", "structure_2": "A"}
    mixed = read_structures([write(tmp_path / "z.pdb", dimer), structure], chains="B")
    assert column(mixed, "file") == {"x_B": None, "z_B": str(tmp_path / "z.pdb")}
    named = read_structures({"text": dimer, "points": CA, "junk": "no\natoms"})
    assert (sorted(named.ids), causes(named)) == (
        ["points", "text_A", "text_B"],
        {"junk": "no protein"},
    )


def test_a_dict_names_files_and_an_array_may_hold_whole_numbers_or_frames(tmp_path):
    assert read_structures({"named": write(tmp_path / "x.pdb", pdb_text(CA))}).ids == ["named"]
    assert read_structures(CA.astype(int)).lengths.tolist() == [76]
    assert read_structures(np.stack([CA, CA + 1])).lengths.tolist() == [76, 76]


def test_an_open_file_or_its_lines_are_one_structure(tmp_path):
    with write(tmp_path / "x.pdb", pdb_text(CA)).open() as file:
        assert column(read_structures(file), "length") == {"x": 76}
        file.seek(0)
        assert column(read_structures(file.readlines()), "length") == {"structure": 76}


def test_the_polymer_of_a_gemmi_chain():
    structure = gemmi.read_pdb_string(example_text("1ubi_A"))
    structure.setup_entities()
    found = read_structures(structure[0][0].get_polymer())
    assert found.table["ca"] == read_structures(structure).table["ca"]


@pytest.mark.parametrize("sequence", [Seq("MKV"), SeqRecord(Seq("MKV"))])
def test_a_sequence_is_refused_for_its_lack_of_coordinates(sequence):
    for source in (sequence, [sequence], {"a": sequence}):
        with pytest.raises(InputError, match="has no coordinates"):
            read_structures(source)


def test_the_settings_apply_to_structures_in_memory():
    structures = read_structures(TEXTS["predicted dimer"])
    assert structures.table["plddt"].null_count == 0
    narrowed = read_structures(structures, chains="B", plddt="no")
    assert column(narrowed, "plddt") == {"structure_B": None}


@pytest.mark.parametrize("source", [3, [3], [[1, 2, 3]]])
def test_other_objects_are_refused_by_their_type(source):
    with pytest.raises(InputError, match=r"cannot be read from a (int|list)"):
        read_structures(source)


@pytest.mark.parametrize(
    ("text", "cause"), [(">a\nMKV\n", "FASTA"), ("id\tfile\nx\tx.pdb\n", "only a Parquet table")]
)
def test_text_of_another_kind_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        read_structures(text)


def test_a_threshold_on_the_scale_0_to_1_is_refused():
    with pytest.raises(InputError, match=r"give 70, not 0\.7"):
        read_structures(CA, min_plddt=0.7)


def test_a_results_folder_stands_for_the_structures_of_its_run(repository):
    found = read_structures(repository / "tests/released/results")
    assert found.ids == read_structures(repository / "tests/released/pdbs").ids
