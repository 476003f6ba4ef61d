import numpy as np
import pytest

from foldlex.core.errors import InputError
from foldlex.structures.chains import protein_chains
from foldlex.structures.reading import read_structures
from structures.samples import causes, cif_text, column, example_ca, line_of, pdb_text, write

PREDICTED = "TITLE     ALPHAFOLD MONOMER V2.0 PREDICTION\n"
CORE = example_ca()
WITH_TAIL = np.vstack([CORE, line_of(41, CORE[-1])[1:]])
SCORES = np.r_[np.linspace(96, 85, 76), np.linspace(45, 30, 40)]


def plddt(text, name=""):
    return protein_chains(text.encode(), name)[0].plddt


@pytest.mark.parametrize("header", [PREDICTED, ""])
@pytest.mark.parametrize("scale", [1, 0.01])
def test_plddt_is_found_on_either_scale(header, scale):
    found = plddt(header + pdb_text(WITH_TAIL, b=SCORES * scale))
    np.testing.assert_allclose(found, SCORES, atol=0.51)


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("", 110 - SCORES),
        ("", 20.0),
        ("", SCORES > 50),
        (PREDICTED, 0.0),
        ("EXPDTA    X-RAY DIFFRACTION\nREMARK 200 STARTING MODEL: ALPHAFOLD\n", SCORES),
    ],
)
def test_b_factors_and_flags_are_not_plddt(header, values):
    assert plddt(header + pdb_text(WITH_TAIL, b=values)) is None


def test_a_missing_first_residue_does_not_make_b_factors_plddt():
    assert plddt(pdb_text(np.vstack([[np.nan] * 3, WITH_TAIL[1:]]), b=110 - SCORES)) is None


def test_a_predictors_file_name_is_evidence():
    text = pdb_text(CORE, b=40.0)
    assert plddt(text, "crystal") is None
    assert plddt(text, "ranked_0").tolist() == [40] * 76


def test_plddt_from_the_modelcif_table():
    text = cif_text(pdb_text(line_of(2), b=1.0)).replace("Axp", "A")
    text += "_ma_qa_metric.id 1\n_ma_qa_metric.type pLDDT\nloop_\n"
    for name in ("label_asym_id", "label_seq_id", "metric_id", "metric_value"):
        text += f"_ma_qa_metric_local.{name}\n"
    assert plddt(text + "A 1 1 0.25\nA 2 1 0.75\n").tolist() == [25, 75]


def test_linkers_and_islands_are_masked(tmp_path):
    scores = np.full(76, 90.0)
    scores[30:45] = scores[48:50] = 35
    structures = read_structures(write(tmp_path / "m.pdb", PREDICTED + pdb_text(CORE, b=scores)))
    traces = structures.traces()
    assert traces.positions.tolist() == [*range(30), *range(50, 76)]
    assert traces.positions[traces.starts_segment].tolist() == [0, 50]
    np.testing.assert_allclose(traces.ca, CORE[traces.positions])
    assert column(structures, "masked_share")["m"] == pytest.approx(20 / 76)
    assert column(structures, "length") == {"m": 76}


def test_disordered_is_told_from_short(tmp_path):
    write(tmp_path / "ribbon.pdb", pdb_text(line_of(80), b=np.linspace(30, 45, 80)))
    write(tmp_path / "peptide.pdb", PREDICTED + pdb_text(CORE[:6], b=90.0))
    with pytest.raises(InputError, match=r"1 too short, 1 disordered"):
        read_structures(tmp_path).require_length(20)
    write(tmp_path / "whole.pdb", pdb_text(CORE))
    kept = read_structures(tmp_path).require_length(20)
    assert kept.ids == ["whole"]
    assert causes(kept) == {"peptide": "too short", "ribbon": "disordered"}


def test_a_compact_model_of_low_confidence_needs_no_header():
    burial = (np.linalg.norm(CORE[:, None] - CORE, axis=2) < 10).sum(axis=1)
    scores = 30 + 0.3 * burial + np.random.default_rng(0).uniform(0, 15, 76)
    scores[[0, -1]] = 30
    np.testing.assert_allclose(plddt(pdb_text(CORE, b=scores)), scores, atol=0.01)
    assert plddt(pdb_text(CORE, b=scores, first=4)) is None
    assert plddt(pdb_text(CORE, b=np.r_[scores[:-1], 60])) is None
