import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from foldlex import InputError, compare_structures, comparison_matrix, draw_matrix, read_structures
from foldlex.cli import cli
from foldlex.search import matrix

IDS = ["2hhb_A", "1zfd_finger", "1ubi_A", "2hhb_B", "1sp2_finger"]


@pytest.fixture(scope="module")
def few(library):
    return library.take(np.array([library.structures.ids.index(id_) for id_ in IDS]))


@pytest.fixture(scope="module")
def compared(few):
    """A close pair and an unrelated one, both ways round."""
    pairs = [(0, 3), (3, 0), (0, 2), (2, 0)]
    return {
        pair: compare_structures(*(few.take(np.array([n])) for n in pair)).hit for pair in pairs
    }


@pytest.mark.parametrize(
    ("measure", "column"),
    [
        ("tm", "qtm"),
        ("tm_confident", "qtm_confident"),
        ("coverage", "qcov"),
        *((name, name) for name in ("rmsd", "lddt", "score", "identity", "p_fold")),
    ],
)
def test_every_cell_is_what_compare_gives(few, compared, measure, column):
    found = comparison_matrix(few, measure=measure, threads=2)
    assert list(found.index) == list(found.columns) == IDS
    assert found.notna().all(axis=None)
    for pair, hit in compared.items():
        assert found.iloc[pair] == pytest.approx(hit[column], abs=1e-3)


def test_the_heat_map_puts_relatives_side_by_side(few):
    panel = draw_matrix(comparison_matrix(few)).axes[1]
    place = {label.get_text(): n for n, label in enumerate(panel.get_yticklabels())}
    assert abs(place["2hhb_A"] - place["2hhb_B"]) == 1
    assert abs(place["1zfd_finger"] - place["1sp2_finger"]) == 1
    np.testing.assert_allclose(np.diag(panel.images[0].get_array()), 1, atol=1e-4)


def test_no_chain_is_left_out_and_no_zero_stands_for_unknown(chain, as_frame, tmp_path):
    one = chain("1ubi_A")
    peptide = one._replace(ca=one.ca[:5], letters=one.letters[:5])
    frame = as_frame(**{"$sure^$": one, "unsure": one, "peptide": peptide})
    frame["plddt"] = [np.full(76, 90.0), np.full(76, 20.0), None]
    read_structures(frame).write(tmp_path / "in.parquet")
    line = f"matrix {tmp_path}/in.parquet -o {tmp_path}/m.tsv --heat-map {tmp_path}/m.svg"
    assert CliRunner().invoke(cli, line.split(), catch_exceptions=False).exit_code == 0
    written = pd.read_csv(tmp_path / "m.tsv", sep="\t", index_col="id")
    assert written.loc["unsure", "$sure^$"] == pytest.approx(1)
    assert written["peptide"].isna().all() and written.loc["peptide"].isna().all()
    assert "too short" in (tmp_path / "m.skipped.tsv").read_text()
    assert "$sure^$" in (tmp_path / "m.svg").read_text()
    assert comparison_matrix(frame, measure="tm_confident").loc["unsure"].isna().all()


def test_what_cannot_be_done_is_refused_before_any_work(few, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="measure must be one of"):
        comparison_matrix(few, measure="evalue")
    with pytest.raises(InputError, match="picture's name"):
        comparison_matrix(few, heat_map=tmp_path / "m.gif", output=tmp_path / "m.tsv")
    monkeypatch.setattr(matrix, "MAX_CHAINS", 4)
    with pytest.raises(InputError, match="up to 4 chains"):
        comparison_matrix(few, output=tmp_path / "m.tsv")
    assert not list(tmp_path.iterdir())
