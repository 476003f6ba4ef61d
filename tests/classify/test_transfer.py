import numpy as np
import pytest

from foldlex import (
    InputError,
    classify_structures,
    find_domains,
    read_labels,
    read_structures,
    search_structures,
)
from structures.download.server import scope, server  # noqa: F401 (fixtures)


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
    assert set(table.label) == {"no match"} and table.length.sum() > 0.9 * len(chain(id_).ca)
    superposes = (table.tm >= 0.5) & (table.ttm >= 0.4)
    assert table.novelty.tolist() == np.where(superposes, "similar", "new").tolist()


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
    assert table[["label", "novelty"]].to_numpy().tolist() == [["ambiguous", "similar"]]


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


def test_an_inserted_domain_and_its_host_each_get_a_row(chain, as_frame):
    whole = as_frame(q=chain("1cs4_C"))
    reference = read_structures(whole, domains="auto")
    table = classify_structures(whole, reference, {"q_d1": "GTPase", "q_d2": "helical"})
    assert table.label.tolist() == ["GTPase", "helical"]
    assert table["range"].tolist() == find_domains(whole).to_frame()["range"].tolist()
    assert table.start[0] < table.start[1] < table.end[1] < table.end[0]
    assert (table.tm > 0.99).all() and set(table.novelty) == {"known"}


def test_the_reference_joins_the_lobes_that_it_calls_one_domain(chain, as_frame, library, labels):
    pepsin = as_frame(q=chain("3app_A"))
    assert len(find_domains(pepsin)) > 1
    known = {id_: label for id_, label in labels.items() if id_ != "3app_A"}
    (row,) = classify_structures(pepsin, library, known).itertuples()
    assert row.label.startswith("b.50.1") and row.length > 300 and row.tm > 0.8


def test_a_new_domain_must_be_confident_and_compact(chain, as_frame):
    one, reference = chain("1hel_A"), as_frame(a=chain("1a0q_L_constant"))
    coil = one.unfolded(np.random.default_rng(0))
    plddt = [np.full(len(one.ca), value) for value in (90.0, 65.0, 90.0)]
    queries = as_frame(sure=one, unsure=one, coil=coil).assign(plddt=plddt)
    table = classify_structures(queries, reference, {"a": "b.1.1.2"}).set_index("query")
    assert table.novelty.to_dict() == {"sure": "new", "unsure": "disordered", "coil": "disordered"}
    assert table.target["sure"] == "a" and 0.1 < table.tm["sure"] < 0.5


def test_a_known_sequence_in_another_shape_is_not_new(chain, as_frame):
    lysozyme, other = chain("1hel_A"), chain("1a0q_L_constant")
    switched = other._replace(letters=lysozyme.letters[: len(other.ca)])
    (row,) = classify_structures(as_frame(q=switched), as_frame(a=lysozyme)).itertuples()
    assert (row.novelty, row.target, row.identity) == ("similar", "a", 1) and row.tm < 0.5


def test_a_short_close_homologue_gets_its_label(chain, as_frame):
    finger = chain("1zaa_finger1")
    bent = finger._replace(ca=finger.ca * [1.25, 0.8, 1])
    reference = as_frame(a=finger, b=chain("1ubi_A"))
    table = classify_structures(as_frame(q=bent), reference, {"a": "g.37.1.1", "b": "d.15.1.1"})
    assert table.label.tolist() == ["g.37.1.1"]


def test_a_family_numbered_0_is_neither_given_nor_a_rival(chain, as_frame):
    query, reference = as_frame(q=chain("1hel_A")), as_frame(a=chain("1dpx_A"), b=chain("1hel_A"))
    assert classify_structures(query, reference, {"a": "d.2.1.0"}).label.item() == "d.2.1"
    both = classify_structures(query, reference, {"a": "d.2.1.0", "b": "d.2.1.2"})
    assert both.label.item() == "d.2.1.2"


def test_without_labels_a_domain_is_named_after_its_best_hit(chain, as_frame):
    reference = as_frame(a=chain("1dpx_A"), b=chain("1dpx_A"), c=chain("1ubi_A"))
    table = classify_structures(as_frame(q=chain("1hel_A")), reference)
    assert table[["label", "novelty"]].to_numpy().tolist() == [["a", "known"]]


@pytest.mark.usefixtures("scope")
def test_a_named_reference_gives_named_folds(chain, as_frame):
    (row,) = classify_structures(as_frame(q=chain("2hhb_B")), "scope40").itertuples()
    assert (row.label, row.name) == ("a.1.1.2", "Globins")


def test_a_split_domain_that_is_given_cut_keeps_its_segments(chain, as_frame):
    whole = as_frame(q=chain("1cs4_C"))
    domains = read_structures(whole, domains="auto")
    table = classify_structures(domains, domains)
    assert table["range"].tolist() == find_domains(whole).to_frame()["range"].tolist()


def test_a_lone_unusable_query_gets_its_row(chain, as_frame):
    one = chain("1ubi_A")
    poor = as_frame(poor=one).assign(plddt=[np.full(len(one.ca), 30.0)])
    table = classify_structures(poor, as_frame(a=one))
    assert table[["query", "label", "novelty"]].to_numpy().tolist() == [
        ["poor", *["disordered"] * 2]
    ]


def test_a_target_that_is_outvoted_and_unlike_its_kin_gives_no_label(chain, as_frame):
    ids = ("2hhb_B", "1ubi_A", "1hel_A")
    globin, *others = map(chain, ids)
    rng = np.random.default_rng(0)
    copies = [globin._replace(ca=globin.ca + rng.normal(0, 0.3, globin.ca.shape)) for _ in "abc"]
    query = chain("2hhb_A")
    stray = query._replace(ca=query.ca + rng.normal(0, 0.1, query.ca.shape))
    reference = as_frame(**dict(zip("abcdef", [*copies, stray, *others], strict=True)))

    def label(**changes):
        labels = dict.fromkeys("abc", "a.1.1.2") | dict.fromkeys("def", "d.9.1.1") | changes
        return classify_structures(as_frame(q=query), reference, labels).label.item()

    assert label().startswith("a.1.1")
    assert not label(e="d.15.1.1", f="d.2.1.2").startswith("a.1")  # Nothing speaks against it now.


def test_domains_with_hits_of_their_own_are_not_joined(chain, joined, as_frame):
    ids = ("1a0q_H_variable", "1a0q_L_variable")
    both, _ = joined(*ids)
    rng = np.random.default_rng(0)
    parts = {id_: chain(id_) for id_ in ids}
    noisy = {id_: c._replace(ca=c.ca + rng.normal(0, 0.3, c.ca.shape)) for id_, c in parts.items()}
    letters = np.where(rng.random(len(both.ca)) < 0.5, both.letters, np.roll(both.letters, 1))
    noisy["both"] = both._replace(ca=both.ca + rng.normal(0, 0.3, both.ca.shape), letters=letters)
    labels = dict.fromkeys(noisy, "b.1.1.1")
    query, reference = as_frame(q=both), as_frame(**noisy)
    assert search_structures(query, reference).hits.target[0] == "both"
    assert len(classify_structures(query, reference, labels)) == 2
    assert len(classify_structures(query, as_frame(both=noisy["both"]), labels)) == 1


def test_a_long_helix_that_superposes_is_similar(chain, as_frame):
    turn = np.radians(100) * np.arange(70)
    ca = np.column_stack([2.3 * np.cos(turn), 2.3 * np.sin(turn), 1.5 * np.arange(70)])
    helix = chain("1ubi_A").take(slice(70))._replace(ca=ca)
    other = chain("1hel_A").take(slice(60))._replace(ca=ca[:60])
    reference, labels = as_frame(a=other, b=chain("2hhb_A")), {"a": "h.1.1.1", "b": "a.1.1.2"}
    table = classify_structures(as_frame(q=helix), reference, labels, least_confidence=1)
    assert table.novelty.tolist() == ["similar"] and table.tm.item() > 0.8
