import io
import re
from pathlib import Path

import gemmi
import numpy as np
import pandas as pd
import pytest
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from hypothesis import given
from hypothesis import strategies as st

from foldlex import InputError
from foldlex.sequences.fasta import Record
from foldlex.sequences.topology.decoding import helix_evidence, pack_sequences
from foldlex.sequences.topology.model import load_model
from foldlex.sequences.topology.prediction import predict_topology
from foldlex.sequences.topology.training.labelled import read_labelled
from foldlex.sequences.topology.training.measures import evaluate_topology

GRAMMATICAL = re.compile(r"(S{7,})?\.+|(S{7,}(?=O))?((I+M{11,32}(?=O)|O+M{11,32}(?=I))+)(I+|O+)")
LETTERS = {"signal_peptide": "S", "transmembrane_helix": "M", "inside": "I", "outside": "O"}


def test_well_known_proteins(predicted):
    rows = predicted.summary.set_index("id")
    hla, rhodopsin, antitrypsin, haemoglobin = (
        rows.loc[name] for name in ("P04439", "P08100", "P01009", "P69905")
    )
    assert (hla["class"], hla["signal_end"], hla["helices"]) == ("SP+TM", 24, 1)
    assert (rhodopsin["helices"], rhodopsin["n_terminus"]) == (7, "outside")
    assert (antitrypsin["class"], antitrypsin["signal_end"]) == ("SP+NO_HELIX", 24)
    assert haemoglobin["class"] == "NO_HELIX"


def test_the_rarer_classes_are_told_apart(bacterial):
    rows = predict_topology(bacterial).summary.set_index("id").astype(object).fillna("")
    assert rows[["class", "signal_type", "signal_end", "barrel"]].T.to_dict("list") == {
        "Lpp": ["SP+NO_HELIX", "lipoprotein", 20, False],
        "SufI": ["SP+NO_HELIX", "tat", 27, False],
        "OmpX": ["SP+NO_HELIX", "sec", 23, True],
        "TolR": ["TM", "", "", False],
    }


def test_a_distant_domain_does_not_turn_an_anchor_round():
    """TolA's anchor, and a stalk like its own, which is in the periplasm but looks cytoplasmic."""
    anchor = "MSKATEQNDKLKRAIIISAVLHVILFAALIWSSFDENIEASAGGGGGSSIDAVMVDSGAVVEQYKRMQSQ"
    found = predict_topology({"TolA": anchor + "AEAAKKAAADAKKKAEAE" * 12})
    assert found.regions["type"].tolist() == ["inside", "transmembrane_helix", "outside"]
    assert (found.regions["confidence"] > 0.5).all()


def test_an_ensemble_finds_as_much_helix_as_its_members(proteins):
    """A mean of the members' scores would find less than any of them."""
    networks = load_model().networks
    packed = pack_sequences([Record(*protein) for protein in proteins.items()])
    ends = np.zeros(len(proteins), np.int64)

    def log_odds(*members):
        evidence = helix_evidence(networks._replace(members=members), packed, ends, ends)
        return evidence.features[:, 0]

    alone = [log_odds(member) for member in networks.members]
    np.testing.assert_allclose(log_odds(*networks.members), np.mean(alone, axis=0), atol=1e-6)


def test_the_shipped_model_agrees_with_swiss_prot(repository, proteins):
    known = read_labelled(repository / "resources" / "sequences" / "membrane.3line")
    table = evaluate_topology([protein for protein in known if protein.id in proteins]).to_pydict()
    values = dict(zip(table["measure"], table["value"], strict=True))
    assert min(values["membrane_mcc"], values["signal_mcc"]) > 0.85
    assert min(values["all_helices"], values["cleavage"]) > 0.65


def test_the_first_70_residues_alone_get_the_same_signal(proteins, predicted):
    starts = predict_topology({name: sequence[:70] for name, sequence in proteins.items()})
    columns = ["signal_end", "signal_type", "p_signal", "p_cleavage"]
    pd.testing.assert_frame_equal(starts.summary[columns], predicted.summary[columns])


def test_a_model_of_format_1_keeps_its_calls(repository, proteins, tmp_path):
    """The table is what foldlex 0.1.0 made of the example with that model."""
    before = pd.read_csv(Path(__file__).with_name("format_1_calls.tsv"), sep="\t")
    model = load_model(repository / "tests" / "released" / "topology.npz")
    after = predict_topology(proteins, model=model).summary
    for column in ("class", "helices", "signal_end"):
        assert (after[column].fillna(0) == before[column].fillna(0)).mean() > 0.96
    assert after[["signal_type", "barrel", "p_barrel"]].isna().all(axis=None)
    model.save(tmp_path / "saved.npz")
    assert load_model(tmp_path / "saved.npz").id == model.id


def test_a_chain_without_helices_is_given_no_side(predicted):
    plain = predicted.summary.query("helices == 0")
    kinds = predicted.regions.set_index("id").loc[plain["id"], "type"]
    assert set(kinds) == {"signal_peptide", "no_helix"}
    assert plain["n_terminus"].isna().all()


stretches = st.one_of(
    st.text("ACDEFGHIKLMNPQRSTVWYXUBZ", min_size=1, max_size=40).map("E".__add__),
    st.text("LIVFA", min_size=15, max_size=60),
    st.sampled_from(["MKWVTFISLLFLFSSAYS", "MKATKLVLGAVILGSTLLAGC", "M"]),
)


@given(st.lists(st.lists(stretches, min_size=1, max_size=6).map("".join), min_size=1, max_size=4))
def test_regions_tile_each_protein_in_the_grammar(sequences):
    found = predict_topology(enumerate(sequences), threads=1)
    assert found.regions["confidence"].between(0, 1).all()
    assert found.summary[["p_signal", "p_helix"]].stack().between(0, 1).all()
    for sequence, row in zip(sequences, found.summary.itertuples(), strict=True):
        regions = found.regions[found.regions["id"] == row.id]
        assert regions["start"].tolist() == [1, *(regions["end"][:-1] + 1)]
        spelt = "".join(
            LETTERS.get(r.type, ".") * (r.end - r.start + 1) for r in regions.itertuples()
        )
        assert spelt == row.labels
        assert len(spelt) == len(sequence) == row.length
        assert GRAMMATICAL.fullmatch(spelt)
        assert row.helices == len(re.findall("M+", spelt))
        assert (row.p_helix > 0.5) == ("M" in spelt)
        assert (row.p_signal > 0.5) == ("S" in spelt) == pd.notna(row.signal_type)
        assert (row.p_barrel > 0.5) == row.barrel
        assert row.signal_type != "lipoprotein" or sequence[row.signal_end] == "C"


def test_neighbours_and_threads_change_nothing(proteins, predicted):
    chosen = dict(list(proteins.items())[::-2])
    again = predict_topology(chosen, threads=2).summary.set_index("id")
    pd.testing.assert_frame_equal(again, predicted.summary.set_index("id").loc[list(chosen)])


def test_helices_are_found_at_the_end_of_a_giant(proteins):
    giant = proteins["P68871"] * 240 + proteins["P08100"]
    helices = predict_topology({"giant": giant}).regions.query("type == 'transmembrane_helix'")
    assert (helices["start"] > 147 * 240).sum() == 7


def test_frames_and_structures_are_inputs(example_structures):
    frame = example_structures.to_frame()
    summary = predict_topology(example_structures).summary
    assert summary["id"].tolist() == example_structures.ids
    pd.testing.assert_frame_equal(summary, predict_topology(frame).summary)


def test_structure_text_and_other_libraries_objects_are_inputs(example_folder, bacterial):
    path = example_folder / "files" / "1ubi_A.pdb.gz"
    structure = gemmi.read_structure(str(path))
    for given_as in (structure, [structure], {"a": structure}, structure.make_pdb_string()):
        assert predict_topology(given_as).summary["length"].tolist() == [76]
    record = SeqRecord(Seq(bacterial["Lpp"]), id="Lpp")
    assert predict_topology(record).summary["id"].tolist() == ["Lpp"]
    assert predict_topology(record.seq).summary["length"].tolist() == [78]


def test_no_proteins_give_empty_tables():
    assert list(predict_topology([]).regions) == ["id", "type", "start", "end", "confidence"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("MKLVEE" * 99, "give sequences as"),
        (">a\nMKL\n", "path of a file"),
        (io.StringIO(">a\nMKL\n"), "path of a file"),
        ({"a": None}, "empty record"),
        (pd.DataFrame({"id": ["a"]}), "columns id and sequence"),
    ],
    ids=["bare sequence", "text", "stream", "null", "frame"],
)
def test_bad_input_names_its_cause(given, cause):
    with pytest.raises(InputError, match=cause):
        predict_topology(given)


def test_a_model_survives_its_file_and_a_damaged_one_is_refused(tmp_path):
    path = tmp_path / "model.npz"
    load_model().save(path)
    assert load_model(path).id == load_model().id
    with np.load(path) as archive:
        arrays = dict(archive)
    for change in ({"chain.1.0.bias": np.zeros(3)}, {"format": np.array(99)}):
        np.savez(path, **{**arrays, **change})
        with pytest.raises(InputError, match="not a topology model"):
            load_model(path)
    path.write_text("text")
    with pytest.raises(InputError, match="not a topology model"):
        load_model(path)
