import logging

import gemmi
import numpy as np
import pytest
from click.testing import CliRunner

from foldlex.cli.commands.read import read
from foldlex.core.errors import InputError
from foldlex.domains.reading import read_structures
from structures.samples import (
    EXAMPLE,
    causes,
    cif_text,
    column,
    example_ca,
    example_text,
    line_of,
    pdb_text,
    protein_chains,
    write,
)

PREDICTED = "TITLE     ALPHAFOLD MONOMER V2.0 PREDICTION\n"
CORE = example_ca()
WITH_TAIL = np.vstack([CORE, line_of(41, CORE[-1])[1:]])
SCORES = np.r_[np.linspace(96, 85, 76), np.linspace(45, 30, 40)]


def plddt(text, name=""):
    return protein_chains(text.encode(), name)[0].plddt


@pytest.mark.parametrize("header", [PREDICTED, "PARENT N/A\n", ""])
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
        (PREDICTED, 20.0),
        ("EXPDTA    X-RAY DIFFRACTION\nREMARK 200 STARTING MODEL: ALPHAFOLD\n", SCORES),
    ],
)
def test_b_factors_and_flags_are_not_plddt(header, values):
    assert plddt(header + pdb_text(WITH_TAIL, b=values)) is None


def test_a_missing_first_residue_does_not_make_b_factors_plddt():
    assert plddt(pdb_text(np.vstack([[np.nan] * 3, WITH_TAIL[1:]]), b=110 - SCORES)) is None


def test_a_predictors_file_name_is_evidence():
    text = pdb_text(CORE, b=np.resize([70, 71], 76))
    assert protein_chains(text, "ranked_0")[0].evidence == "file name"
    assert plddt(text, "ranked_0").tolist() == [70, 71] * 38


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
    write(tmp_path / "ribbon.pdb", PREDICTED + pdb_text(line_of(80), b=np.linspace(30, 45, 80)))
    write(tmp_path / "peptide.pdb", PREDICTED + pdb_text(CORE[:6], b=90.0))
    with pytest.raises(InputError, match=r"1 too short, 1 disordered"):
        read_structures(tmp_path).require_length(20)
    write(tmp_path / "whole.pdb", pdb_text(CORE))
    kept = read_structures(tmp_path).require_length(20)
    assert kept.ids == ["whole"]
    assert causes(kept) == {"peptide": "too short", "ribbon": "disordered"}


def lysozyme(value=None, ideal=False, first=0, stop=None):
    """Full-atom text without a header. `value` gives the column from a residue's index and an atom.

    With `ideal`, each residue's backbone is rebuilt from one template, as AlphaFold 2 does it.
    """
    structure = gemmi.read_pdb_string(example_text("1hel_A"))
    chain = structure[0][0]
    for index, residue in enumerate(chain):
        for site in residue if value else ():
            site.b_iso = value(index, site)
        if ideal:
            n, ca, c = (np.array(residue[name][0].pos.tolist()) for name in ("N", "CA", "C"))
            x = (c - ca) / np.linalg.norm(c - ca)
            y = n - ca - x * (x @ (n - ca))
            residue["C"][0].pos = gemmi.Position(*ca + 1.526 * x)
            residue["N"][0].pos = gemmi.Position(*ca - 0.525 * x + 1.363 * y / np.linalg.norm(y))
    del chain[stop or len(chain) :]
    del chain[:first]
    return structure.make_pdb_string(gemmi.PdbWriteOptions(minimal=True, cryst1_record=False))


POOR = np.random.default_rng(0).uniform(25, 45, 129)
LYSOZYME = example_ca("1hel_A")
BURIAL = (np.linalg.norm(LYSOZYME[:, None] - LYSOZYME, axis=2) < 10).sum(axis=1)


def verdict(text, name=""):
    (chain,) = protein_chains(text, name)
    return chain.plddt is not None, chain.evidence


def depth(site):
    return "ABGDEZH".find(site.name[1:2])


@pytest.mark.parametrize("convert", [str, cif_text])
@pytest.mark.parametrize("piece", [{}, {"first": 40, "stop": 85}])
def test_the_atoms_tell_what_no_header_does(convert, piece):
    def judged(value, ideal=False, name=""):
        return verdict(convert(lysozyme(value, ideal, **piece)), name)

    assert judged(lambda i, _: POOR[i], ideal=True) == (True, "ideal geometry")
    assert judged(lambda i, _: POOR[i] / 100, ideal=True) == (True, "ideal geometry")
    # AlphaFold 3 and ESMFold are less sure of side chains, and in a crystal those move more.
    assert judged(lambda i, site: POOR[i] - depth(site)) == (True, "side chains")
    assert judged(lambda i, site: POOR[i] + depth(site)) == (False, "side chains")
    assert judged(lambda i, site: POOR[i] + depth(site), name="ranked_0_refined")[0] is False


@pytest.mark.parametrize("convert", [str, cif_text])
@pytest.mark.parametrize("piece", [{}, {"first": 40, "stop": 85}])
def test_a_relaxed_model_is_known_by_its_order_of_atoms(convert, piece):
    def judged(*order):
        def place(line):
            name = line[12:16].strip()
            return int(line[22:26]), order.index(name) if name in order else len(order)

        lines = lysozyme(lambda i, _: POOR[i], **piece).splitlines(keepends=True)
        atoms = sorted((line for line in lines if line.startswith("ATOM")), key=place)
        return verdict(convert("".join(atoms)))

    assert judged("N", "CA", "C", "CB", "O") == (True, "order of atoms")
    assert not judged("N", "CA", "C", "O", "CB")[0]
    assert not judged("N", "CA", "CB", "C", "O")[0]


def test_waters_tell_an_experiment():
    water = "HETATM 9999  O   HOH A 201       0.000   0.000   0.000  1.00 30.00\n"
    text = lysozyme(lambda i, _: 30 + BURIAL[i] * 2).replace("END", "")
    assert verdict(text) == (True, "one value a residue")
    assert verdict(text.rstrip() + "\n" + water) == (False, "waters")


@pytest.mark.parametrize("best", [98, 84])
def test_plddt_that_was_turned_into_b_factors_masks_nothing(best):
    scores = np.interp(BURIAL, [BURIAL.min(), BURIAL.max()], [70, best]) / 100
    b_factors = 8 * np.pi**2 / 3 * (1.5 * np.exp(4 * (0.7 - scores))) ** 2
    text = PREDICTED + lysozyme(lambda i, _: b_factors[i], ideal=True)
    assert plddt(text, "AF-P00698-F1-model_v4_processed") is None


def test_a_missing_column_is_no_plddt_whatever_the_name():
    document = gemmi.cif.read_string(cif_text(pdb_text(CORE)))
    document[0].find_values("_atom_site.B_iso_or_equiv").erase()
    short_lines = "".join(line[:54] + "\n" for line in pdb_text(CORE).splitlines())
    for text in (document.as_string(), PREDICTED + short_lines):
        assert verdict(text, "AF-P12345-F1") == (False, "no values")


def test_fragments_of_crystal_structures_are_no_predictions():
    for path in sorted((EXAMPLE / "files").glob("*.pdb.gz")):
        lines = [x for x in example_text(path.name[:-7]).splitlines(True) if x.startswith("ATOM")]
        for start in range(0, len(lines) - 350, 700):
            assert plddt("".join(lines[start : start + 350])) is None, path.name


@pytest.mark.parametrize("stored", [False, True])
def test_the_settings_overrule_files_and_tables(tmp_path, stored):
    scores = np.r_[np.full(30, 40.0), np.full(20, 65.0), np.full(26, 90.0)]
    write(tmp_path / "in/model.pdb", PREDICTED + pdb_text(CORE, b=scores))
    write(
        tmp_path / "in/crystal.pdb",
        "EXPDTA    X-RAY DIFFRACTION\n" + pdb_text(CORE, b=scores / 100),
    )
    write(tmp_path / "in/none.pdb", pdb_text(CORE, b=0))
    source = tmp_path / "in"
    if stored:
        read_structures(source).write(source := tmp_path / "t.parquet")

    def kept(**settings):
        return read_structures(source, **settings).traces().lengths.tolist()

    assert kept() == [76, 46, 76]
    assert kept(plddt="no") == kept(plddt=False) == kept(min_plddt=0) == [76, 76, 76]
    assert kept(plddt="yes") == [46, 46, 76]
    assert kept(min_plddt=70) == [76, 26, 76]
    forced = read_structures(source, plddt="yes", min_plddt=70)
    assert list(column(forced, "plddt_evidence").values()) == ["setting", "setting", "no values"]
    assert column(forced, "masked_share")["crystal"] == pytest.approx(50 / 76)
    forced.write(tmp_path / "forced.parquet")
    assert read_structures(tmp_path / "forced.parquet").table == forced.table


def test_the_command_counts_the_decisions(tmp_path, caplog):
    write(tmp_path / "in/model.pdb", PREDICTED + pdb_text(WITH_TAIL, b=SCORES))
    write(tmp_path / "in/crystal.pdb", example_text("1ubi_A"))
    arguments = [str(tmp_path / "in"), "-o", str(tmp_path / "t.tsv")]
    with caplog.at_level(logging.INFO, "foldlex"):
        CliRunner().invoke(read, arguments)
        CliRunner().invoke(read, [*arguments, "--plddt", "no"])
    assert "1 with pLDDT (header: 1); 1 without (range of values: 1)" in caplog.text
    assert "0 with pLDDT; 2 without (setting: 2)" in caplog.text
