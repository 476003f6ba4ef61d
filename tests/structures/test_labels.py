import pytest

from foldlex.core.errors import InputError
from foldlex.structures.labels import Labels, read_labels


@pytest.mark.parametrize(
    ("label", "scheme", "levels"),
    [
        (
            "B.1.18.2",
            "SCOPe",
            {"class": "b", "fold": "b.1", "superfamily": "b.1.18", "family": "b.1.18.2"},
        ),
        ("3.40.50.720", "CATH", {"class": "3", "fold": "3.40.50", "superfamily": "3.40.50.720"}),
        ("3.4.21.4", "flat", {"label": "3.4.21.4"}),
        ("Kinase", "flat", {"label": "Kinase"}),
    ],
)
def test_schemes(label, scheme, levels):
    labels = Labels.from_mapping({"x": label})
    assert labels.scheme == scheme
    assert {level: names[0] for level, names in labels.levels.items()} == levels


def test_letter_case_does_not_split_a_label():
    assert Labels.from_mapping({"x": "Kinase", "y": "kinase"}).labels == ["Kinase"] * 2


def test_a_sheet_as_people_save_it(tmp_path):
    text = "My labels\r\n\r\nDomain;SCCS;Split\r\nx; a.1.1.1;test\r\ny;NA;\r\nx;a.1.1.1;test\r\n"
    (tmp_path / "labels.csv").write_text(text, "utf-8-sig")
    labels = read_labels(tmp_path / "labels.csv")
    assert (labels.ids, labels.labels, labels.columns["split"]) == (["x"], ["a.1.1.1"], ["test"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("x,a\nx,b", "line 3: 'x' is labelled both"),
        ("x,a.1.1.1\ny,a.1.1.2\nz,a1.1.3", "line 4: 'a1.1.3' is not a SCOPe code"),
        (",a", "line 2: the label 'a' has no id"),
        ("x,", "no row has a label"),
    ],
)
def test_mistakes_are_named(tmp_path, rows, message):
    (tmp_path / "labels.csv").write_text(f"id,label\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "labels.csv")


def test_ids_match_loosely_only_where_that_is_unambiguous(caplog):
    labels = Labels.from_mapping(dict.fromkeys(["1ABC.pdb", "2xyz_A", "P69905", "3DEF_B"], "x"))
    ids = ["1abc", "2xyz_A", "2xyz_a", "AF-P69905-F1", "3def_B", "3def_b"]
    rows = labels.rows_of(ids, [None, None, None, "P69905", None, None])
    assert rows.tolist() == [0, 1, -1, 2, -1, -1]
    labels.report_unmatched(rows)
    assert "1 of 4 labelled ids match none of the structures, such as 3DEF_B" in caplog.text
    with pytest.raises(InputError, match="no labelled id"):
        labels.report_unmatched(labels.rows_of(["other"]))


def test_spacing_and_the_storage_of_accents_make_no_new_label(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("```\nid,label\né,café au lait\nb,Cafe\u0301\xa0au  lait\n```\n", "utf-8")
    labels = read_labels(path)
    assert labels.labels == ["café au lait"] * 2
    assert labels.rows_of(["e\u0301"]).tolist() == [0]


@pytest.mark.parametrize(
    "text", ["PDB ID;Protein family\nx;k", "Mass,Protein family,PDB ID\n1,k,x"]
)
def test_a_header_may_have_further_words(tmp_path, text):
    (tmp_path / "labels.csv").write_text(text)
    labels = read_labels(tmp_path / "labels.csv")
    assert (labels.ids, labels.labels) == (["x"], ["k"])


def test_two_possible_label_columns_are_listed(tmp_path):
    (tmp_path / "labels.csv").write_text("id,Old family,New family\nx,a,b\n")
    with pytest.raises(InputError, match="found are 'id', 'Old family', 'New family'"):
        read_labels(tmp_path / "labels.csv")


def test_a_scope_family_numbered_0_is_unknown():
    labels = Labels.from_mapping({"x": "a.1.1.0", "y": "a.1.1.10", "z": "a.1.1.0"})
    assert labels.codes("family").tolist() == [-1, 0, -1]
    assert labels.codes("superfamily").tolist() == [0, 0, 0]
    assert labels.known_labels == ["a.1.1", "a.1.1.10", "a.1.1"]
    assert labels.as_written().codes("family").tolist() == [0, 1, 0]
    assert Labels.from_mapping({"x": "3.4.21.0"}).codes("label").tolist() == [0]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (
            "Name;SCCS;Fold name;Family name\nx;A.1.1.0;;automated\ny;a.1.1.2;Globin-like;Globins",
            {"a.1": "Globin-like", "a.1.1.2": "Globins"},
        ),
        ("id,cath,label_name\nx,1.10.8.10,RuvA\ny,1.10.8.20,NA", {"1.10.8.10": "RuvA"}),
        ("id,family,family_name\nx,PF00069,Kinase", {"PF00069": "Kinase"}),
        ("id,label,name\nx,k,Protein x", {}),
    ],
)
def test_further_columns_name_the_codes(tmp_path, text, names):
    (tmp_path / "labels.csv").write_text(text)
    labels = read_labels(tmp_path / "labels.csv")
    assert labels.names == names and labels.name_of("b.1") is None
    assert {code: labels.name_of(code) for code in names} == names


def test_a_code_without_a_name_goes_by_the_one_above_it(example_folder):
    labels = read_labels(example_folder / "labels.tsv")
    assert labels.name_of("a.1.1.2") == labels.name_of("a.1") == "Globin fold"
    assert labels.name_of("a.100.1") is None
