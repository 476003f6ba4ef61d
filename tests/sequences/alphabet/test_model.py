import shutil
from fnmatch import fnmatchcase
from xml.etree import ElementTree

import pytest

from foldlex import InputError
from foldlex.sequences.alphabet import model
from foldlex.sequences.alphabet.experiment import learn_alphabet
from foldlex.sequences.alphabet.model import Alphabet


@pytest.fixture
def helices(draw):
    return learn_alphabet(draw(100, 21, "AILV", 20), draw(100, 21, "DEKS"), 2)


def test_a_saved_alphabet_gives_the_answers_that_its_tables_spell_out(helices, draw, tmp_path):
    helices.save(tmp_path)
    loaded = Alphabet.load(tmp_path)
    assert str(loaded) == str(helices)
    psi, nodes = dict(loaded.indexing.values), loaded.tree.set_index("path")
    new = [*draw(40, 21, "AILV", 4), "LLXLL"]
    found = loaded.apply(new)
    assert set(found["prediction"]) == {"positive", "negative"}
    for sequence, row in zip(new, found.itertuples(), strict=True):
        indexed, path = "".join(str(psi.get(letter, "x")) for letter in sequence), ""
        while f"{path}y" in nodes.index:
            path += "y" if fnmatchcase(indexed, nodes["pattern"][path]) else "n"
        assert (row.indexed, row.path, row.prediction) == (indexed, path, nodes["prediction"][path])


def test_a_long_sequence_is_searched_in_windows(helices, monkeypatch):
    monkeypatch.setattr(model, "BATCH_RESIDUES", 100)
    polar, helix = "DEKS" * 15, "LIVA" * 5
    proteins = {"two": polar + helix + polar + helix + polar, "none": polar}
    with pytest.raises(InputError, match="'two' has 220 residues"):
        helices.apply(proteins)
    found = helices.apply(proteins, "windows")
    assert found["id"].tolist() == ["two", "two", "none"]
    assert found["prediction"].tolist() == ["positive", "positive", "negative"]
    assert ((found["start"] + found["end"]) / 2).tolist() == pytest.approx([70, 150, 30], abs=3)
    assert helices.apply([polar + helix], "end")[["start", "end"]].values.tolist() == [[60, 80]]
    assert helices.apply([]).columns.tolist() == found.columns.tolist()


def test_a_tree_of_n_termini_looks_only_at_the_start(draw):
    sets = (["M" + rest for rest in draw(80, 19, rich, 20)] for rich in ("AILV", "DEKS"))
    polar, helix = "DEKS" * 10, "LIVA" * 5
    found = learn_alphabet(*sets).apply(["M" + helix + polar, "M" + polar + helix])
    assert found[["end", "prediction"]].values.tolist() == [[20, "positive"], [20, "negative"]]


def test_the_dendrogram_keeps_each_symbol_together(helices, tmp_path):
    helices.save(tmp_path)
    texts = ElementTree.parse(tmp_path / "dendrogram.svg").iter("{http://www.w3.org/2000/svg}text")
    psi = dict(helices.indexing.values)
    leaves = sorted((float(text.get("x")), text.text) for text in texts if text.text in psi)
    assert [psi[letter] for _, letter in leaves] == sorted(psi.values())


def test_tables_of_two_alphabets_are_not_mixed(helices, draw, tmp_path):
    helices.save(tmp_path / "a")
    learn_alphabet(draw(20, 9, "W"), draw(20, 9)).save(tmp_path / "b")
    shutil.copy(tmp_path / "b/indexing.parquet", tmp_path / "a")
    with pytest.raises(InputError, match="different alphabets"):
        Alphabet.load(tmp_path / "a")


def test_predictions_may_lie_beside_the_tables_but_replace_none(helices, tmp_path):
    helices.save(tmp_path)
    loaded = Alphabet.load(tmp_path)
    for _ in range(2):
        loaded.apply(["LIVA" * 5], output=tmp_path / "new.parquet")
    for name in ("tree.parquet", "tree.txt"):
        with pytest.raises(InputError, match="an input"):
            loaded.apply(["LIVA" * 5], output=tmp_path / name)
