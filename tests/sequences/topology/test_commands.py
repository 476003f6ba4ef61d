import re
import subprocess
import sys
from urllib.parse import unquote

import pandas as pd
import pytest
from click.testing import CliRunner

from foldlex import InputError, predict_topology
from foldlex.cli import cli
from foldlex.sequences.annotated_files import read_annotated

ODD_ID = "sp|a;b=c%d,é$\\alpha{$"


def run(*words):
    result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture(scope="module")
def written(tmp_path_factory, example_fasta, proteins, bacterial):
    folder = tmp_path_factory.mktemp("topology")
    (folder / "odd.fa").write_text(f">{ODD_ID}\n{proteins['P04439']}\n", encoding="utf-8")
    (folder / "coli.fa").write_text("".join(f">{n}\n{text}\n" for n, text in bacterial.items()))
    texts = [f"--{name}={folder / name}" for name in ("gff3", "three-line", "deeptmhmm", "tmhmm")]
    run(
        "topology",
        example_fasta,
        folder / "coli.fa",
        folder / "odd.fa",
        "-o",
        folder / "t.parquet",
        *texts,
    )
    return folder


def test_the_command_and_the_api_agree(written, predicted):
    regions = pd.read_parquet(written / "t.parquet")
    pd.testing.assert_frame_equal(regions[: len(predicted.regions)], predicted.regions)


def test_gff3_is_valid_and_has_every_region(written):
    header, *lines = (written / "gff3").read_text().splitlines()
    assert header == "##gff-version 3"
    rows = [line.split("\t") for line in lines if not line.startswith("##sequence-region ")]
    assert {len(row) for row in rows} == {9}
    assert all(re.fullmatch(r"([a-zA-Z0-9.:^*$@!+_?|-]|%[0-9A-F]{2})+", row[0]) for row in rows)
    assert {row[2].removesuffix("polypeptide_region") for row in rows} == {
        *("signal_peptide", "transmembrane_helix", "cytoplasmic_", "non_cytoplasmic_", "")
    }
    regions = pd.read_parquet(written / "t.parquet")[["id", "start", "end"]]
    assert [[unquote(r[0]), int(r[3]), int(r[4])] for r in rows] == regions.to_numpy().tolist()


def test_gff3_and_the_picture_tell_the_type_of_signal_and_barrels(written):
    text = (written / "gff3").read_text()
    assert re.search(r"(?m)^Lpp\tfoldlex\tsignal_peptide\t1\t20\t.*;signal_type=lipoprotein$", text)
    assert "OmpX" in re.findall(r"(?m)^(\S+)\t.*;barrel=true$", text)
    run("plot-topology", written / "coli.fa", "--id=OmpX", "-o", written / "ompx.svg")
    assert "Sec signal, β-barrel" in (written / "ompx.svg").read_text("utf-8")


def test_the_deeptmhmm_file_has_only_that_program_s_classes_and_letters(written):
    forms = {
        "GLOB": "I+",
        "SP": "S+O+",
        "TM": "[IO]+(M+[IO]+)+",
        "SP+TM": "S+O+(M+[IO]+)+",
        "BETA": "S*P+(B+[PO]+){6,}",
    }
    lines, seen = (written / "deeptmhmm").read_text("utf-8").splitlines(), set()
    for header, sequence, labels in zip(lines[::3], lines[1::3], lines[2::3], strict=True):
        seen.add(name := header.split(" | ")[1])
        assert re.fullmatch(forms[name], labels) and len(labels) == len(sequence)
    assert seen == forms.keys()


def test_a_summary_does_not_replace_a_user_s_file(tmp_path, bacterial):
    (tmp_path / "t.summary.tsv").write_text("mine")
    with pytest.raises(InputError, match=r"t\.summary\.tsv"):
        predict_topology(bacterial, output=tmp_path / "t.tsv")
    assert (tmp_path / "t.summary.tsv").read_text() == "mine"


def test_the_api_replaces_no_file_in_an_input_folder(tmp_path, example_folder):
    content = (example_folder / "files" / "1ubi_A.pdb.gz").read_bytes()
    (file := tmp_path / "x.pdb.gz").write_bytes(content)
    with pytest.raises(InputError, match="input"):
        predict_topology(tmp_path, output=tmp_path / "t.tsv", gff3=file)
    assert file.read_bytes() == content


def test_three_line_labels_can_be_read_back(written, predicted):
    *read, odd = read_annotated(written / "three-line")
    assert [protein.labels for protein in read[:-4]] == predicted.summary["labels"].tolist()
    assert odd.id == ODD_ID


def test_the_short_form_lists_the_helices(written):
    form = re.compile(
        r"(\S+)\tlen=\d+\tExpAA=(\d+\.\d\d)\tFirst60=\d+\.\d\d\tPredHel=(\d+)"
        r"\tTopology=([io](?:\d+-\d+[io])*)"
    )
    helices = pd.read_parquet(written / "t.parquet").query("type == 'transmembrane_helix'")
    lines = (written / "tmhmm").read_text("utf-8").splitlines()
    assert len(lines) == len(pd.read_parquet(written / "t.summary.parquet"))
    for name, expected, count, spelt in (form.fullmatch(line).groups() for line in lines):
        ours = helices[helices["id"] == name]
        assert re.findall(r"\d+-\d+", spelt) == [f"{r.start}-{r.end}" for r in ours.itertuples()]
        assert int(count) == len(ours)
        assert float(expected) >= 3 * len(ours)


def test_structures_are_input_and_tsv_is_output(tmp_path, example_folder, example_structures):
    file = sorted((example_folder / "files").iterdir())[0]
    run("topology", file, "-o", tmp_path / "t.tsv")
    summary = pd.read_csv(tmp_path / "t.summary.tsv", sep="\t")
    assert summary["id"].tolist() == example_structures.ids[:1]


def test_a_late_error_leaves_earlier_results_alone(tmp_path, example_fasta):
    (tmp_path / "in.fa").write_text(example_fasta.read_text() + ">P04439\nMKL\n")
    (tmp_path / "t.tsv").write_text("earlier")
    with pytest.raises(InputError, match="repeated"):
        run("topology", tmp_path / "in.fa", "-o", tmp_path / "t.tsv", "--gff3", tmp_path / "g")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.fa", "t.tsv"]
    assert (tmp_path / "t.tsv").read_text() == "earlier"


def test_an_input_is_never_overwritten(tmp_path):
    (tmp_path / "in.txt").write_text(">a\nMKL\n")
    with pytest.raises(InputError, match="already an input"):
        run("topology", tmp_path / "in.txt", "-o", tmp_path / "in.txt")


def test_one_protein_is_drawn_and_its_id_stays_text(written, example_fasta):
    run("plot-topology", written / "odd.fa", "-o", written / "odd.svg")
    assert f"{ODD_ID}: SP+TM" in (written / "odd.svg").read_text("utf-8")
    for choice, cause in (((), "several proteins"), (("--id", "none"), "no protein has")):
        with pytest.raises(InputError, match=cause):
            run("plot-topology", example_fasta, *choice, "-o", written / "x.png")


def test_predicting_imports_nothing_heavy(tmp_path, example_fasta):
    code = (
        "import sys; from foldlex.cli import cli; cli(sys.argv[1:], standalone_mode=False);"
        "print(*{'pandas', 'jax', 'sklearn', 'matplotlib', 'Bio'} & set(sys.modules))"
    )
    words = [sys.executable, "-c", code, "topology", example_fasta, "-o", tmp_path / "t.parquet"]
    assert not subprocess.run(words, check=True, capture_output=True).stdout.strip()
