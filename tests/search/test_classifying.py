import numpy as np
import pytest

from foldlex import InputError, classify_structures, read_labels


@pytest.fixture(scope="module")
def labels(example_folder):
    table = read_labels(example_folder / "labels.tsv")
    return dict(zip(table.ids, table.labels, strict=True))


def without(labels, prefix):
    return {id_: label for id_, label in labels.items() if not f"{label}.".startswith(prefix)}


def test_a_member_of_the_reference_gets_its_own_label(library, labels):
    table = classify_structures(library, library, labels).set_index("query").loc[list(labels)]
    assert table.label.to_dict() == labels
    assert (table.confidence == 1).all()


def test_a_relative_gives_its_label_as_far_as_it_is_sure(chain, as_frame, library, labels):
    known = {id_: label for id_, label in labels.items() if id_ != "2hhb_A"}
    query = as_frame(q=chain("2hhb_A"))
    (row,) = classify_structures(query, library, known).itertuples()
    assert (row.target, row.target_label) == ("2hhb_B", labels["2hhb_B"])
    assert row.label.startswith("a.1.1")
    assert row.fold_confidence >= row.superfamily_confidence >= row.family_confidence
    least = (row.superfamily_confidence + row.family_confidence) / 2
    (row,) = classify_structures(query, library, known, least_confidence=least).itertuples()
    assert (row.label, row.level, row.confidence) == (
        "a.1.1",
        "superfamily",
        row.superfamily_confidence,
    )


@pytest.mark.parametrize("id_", ["2hhb_A", "1hel_A", "1cms_A", "1cih_A"])
def test_a_new_fold_is_no_match(chain, as_frame, library, labels, id_):
    fold = ".".join(labels[id_].split(".")[:2])
    table = classify_structures(as_frame(q=chain(id_)), library, without(labels, f"{fold}."))
    assert table[["label", "start", "end"]].to_numpy().tolist() == [
        ["no match", 1, len(chain(id_).ca)]
    ]


def test_each_domain_gets_a_row_and_rows_do_not_overlap(joined, as_frame, library, labels):
    ids = ("1a0j_A", "1hel_A", "2hhb_A", "1ubi_A", "1ubi_A")
    whole, ranges = joined(*ids)
    table = classify_structures(as_frame(q=whole), library, without(labels, "d.2."))
    folds = [".".join(label.split(".")[:2]) for label in table.label]
    assert folds == ["b.47", "no match", "a.1", "d.15", "d.15"]
    assert abs(table[["start", "end"]].to_numpy() - ranges).max() <= 15
    assert (table.start.to_numpy()[1:] > table.end.to_numpy()[:-1]).all()


def test_any_names_and_cath_codes_are_transferred(chain, as_frame):
    query, reference = as_frame(q=chain("2hhb_A")), as_frame(a=chain("2hhb_B"), b=chain("1ubi_A"))
    for labels, level in (
        ({"a": "globin", "b": "=other"}, "label"),
        ({"a": "1.10.490.10", "b": "3.10.20.90"}, "superfamily"),
    ):
        table = classify_structures(query, reference, labels)
        assert table[["label", "level"]].to_numpy().tolist() == [[labels["a"], level]]


def test_close_relatives_with_rival_labels_are_not_called_new(chain, as_frame):
    one = chain("1hel_A")
    table = classify_structures(as_frame(q=one), as_frame(a=one, b=one), {"a": "apo", "b": "holo"})
    assert table.label.tolist() == ["ambiguous"]


def test_a_disordered_model_is_not_called_new(chain, as_frame, library, labels):
    coil = chain("1a0j_A").unfolded(np.random.default_rng(0))
    wholly, mostly = np.full((2, len(coil.ca)), 30.0)
    mostly[50:75] = 80
    queries = as_frame(wholly=coil, mostly=coil).assign(plddt=[wholly, mostly])
    table = classify_structures(queries, library, labels)
    assert dict(zip(table["query"], table.label, strict=True)) == dict.fromkeys(
        queries.id, "disordered"
    )


def test_labels_for_other_structures_are_an_error(library):
    with pytest.raises(InputError, match="no labelled id"):
        classify_structures(library, library, {"elsewhere": "a.1.1.1"})


def test_a_near_copy_gets_its_family_beside_remote_rivals(chain, as_frame):
    one = chain("2hhb_A")
    moved = one._replace(ca=one.ca + np.random.default_rng(0).normal(0, 0.4, one.ca.shape))
    rival = one._replace(letters=np.roll(one.letters, 7))
    labels = {"same": "a.1.1.2", "rival": "a.1.1.3"}
    table = classify_structures(as_frame(q=moved), as_frame(same=one, rival=rival), labels)
    assert table.label.tolist() == ["a.1.1.2"]
    assert table.confidence.item() > 0.949


def test_a_peptide_is_not_called_new(chain, as_frame):
    peptide = chain("1a0j_A").take(slice(25))
    table = classify_structures(as_frame(q=peptide), as_frame(a=chain("2hhb_A")), {"a": "globin"})
    assert table.label.tolist() == ["too short"]


def test_a_few_known_residues_in_a_design_give_no_identity(chain, as_frame):
    one = chain("1ubi_A")
    letters = np.where(np.arange(len(one.ca)) % 40 == 20, one.letters, np.uint8(ord("G")))
    design = as_frame(q=one._replace(letters=letters))
    table = classify_structures(design, as_frame(a=one), {"a": "ubiquitin"})
    assert table.label.tolist() == ["ubiquitin"]
    assert table.identity.isna().all()
