"""No command replaces an input, or a file that the user did not name and foldlex did not write."""

import gzip
import shutil
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import foldlex as api
from foldlex import InputError
from foldlex.cli import cli

MINE = b"my own notes\n"
STRUCTURES = ["1ubi_A", "1a0j_A", "1abi_H", "1ae5_A", "1azz_B", "1bru_P"]
LFF = "--patterns 4 --threads 1"

# A run of each command that chooses some names itself.
RUNS = {
    "read": "read in -o out/x.tsv",
    "search": "search in -o out/x.m8 --superposed out/sup",
    "align": "align in/1a0j_A.pdb in/1ae5_A.pdb -o out",
    "matrix": "matrix in -o out/x.tsv",
    "cluster": "cluster in -o out/x.tsv",
    "cluster-table": "cluster-table pairs.tsv -o out/x.csv",
    "merge-families": "merge-families labels.tsv pairs.tsv -o out/x.parquet",
    "cluster-profiles": "cluster-profiles profiles.parquet --method ward --clusters 2 -o out/x.tsv",
    "profile": f"profile in {LFF} -o out/x.tsv",
    "similarity": "similarity in -o out/x.tsv",
    "map": "map in --codebook profiles.codebook.parquet -o out/x.tsv",
    "count": "count in --medoids profiles.codebook.parquet -o out/x.parquet",
    "sweep": f"sweep in --labels labels.tsv {LFF} --vary patterns=3 --seeds 1 -o out/x.tsv",
    "topology": "topology in -o out/x.tsv",
    "figures": "figures results -o out",
    "alphabet": "alphabet a.fasta b.fasta -o out",
    "segments": "segments annotated.txt --feature transmembrane -o out",
}


def foldlex(line):
    result = CliRunner().invoke(cli, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def contents(folder):
    files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path: path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def made(tmp_path_factory, example_folder):
    folder = tmp_path_factory.mktemp("inputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        Path("in").mkdir()
        for name in STRUCTURES:
            packed = (example_folder / "files" / f"{name}.pdb.gz").read_bytes()
            Path(f"in/{name}.pdb").write_bytes(gzip.decompress(packed))
        labels = "".join(f"{name}\t{'xy'[n % 2]}\n" for n, name in enumerate(STRUCTURES))
        Path("labels.tsv").write_text(f"id\tfamily\n{labels}")
        Path("pairs.tsv").write_text("query\ttarget\tbits\n1ubi_A\t1a0j_A\t9\n1ae5_A\t1a0j_A\t1\n")
        for name, letters in (("a", "AILVF"), ("b", "DEKRN")):
            records = (f">{name}{x}{y}\n{(x + y) * 5}{letters}\n" for x in letters for y in letters)
            Path(f"{name}.fasta").write_text("".join(records))
        sequence, sides = "DEKRN" * 12 + "AILVF" * 4 + "A" + "STQGP" * 12, "I" * 60 + "M" * 21
        Path("annotated.txt").write_text(f">p\n{sequence}\n{sides}{'O' * 60}\n")
        foldlex(f"profile in {LFF} -o profiles.parquet")
        foldlex("read in -o results/structures.parquet")
        foldlex("topology in -o results/topology.parquet")
    return folder


@pytest.fixture
def inputs(made, tmp_path, monkeypatch):
    shutil.copytree(made, tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")


def path_parameters(command, **attributes):
    return [
        parameter
        for parameter in command.params
        if isinstance(parameter.type, click.Path)
        and all(getattr(parameter.type, name) == value for name, value in attributes.items())
    ]


def outputs_and_inputs():
    for name, command in cli.commands.items():
        for output in path_parameters(command, exists=False, dir_okay=False):
            for source in path_parameters(command, exists=True, file_okay=True):
                yield pytest.param(
                    command, output, source, id=f"{name}-{output.name}-{source.name}"
                )


@pytest.mark.parametrize(("command", "output", "source"), list(outputs_and_inputs()))
def test_no_output_replaces_an_input(tmp_path, command, output, source):
    """The check comes before the command looks at any other parameter, so none is given."""
    folder = tmp_path / "in"
    folder.mkdir()
    kept = folder / "x.pdb"
    kept.write_bytes(MINE)
    (tmp_path / "link").symlink_to(kept)
    for given in [kept, folder] if source.type.dir_okay else [kept]:
        for path in (kept, tmp_path / "link"):
            with pytest.raises(InputError, match="already an input"):
                command.callback(**{output.name: path, source.name: given})
    assert kept.read_bytes() == MINE


@pytest.mark.parametrize("name", RUNS)
def test_a_command_replaces_only_its_own_unnamed_files(inputs, monkeypatch, name):
    for module in ("tables", "pictures"):  # Their last check would hide a missing early one.
        monkeypatch.setattr(f"foldlex.io.{module}.check_replaceable", lambda *_: None)
    foldlex(RUNS[name])
    foldlex(RUNS[name])
    written = contents("out")
    unnamed = [path for path in written if str(path) not in RUNS[name].split()]
    superposed = [path for path in unnamed if path.parent.name == "sup"]
    assert unnamed
    for path in set(unnamed) - set(superposed[1:]):
        path.write_bytes(MINE)
        with pytest.raises(InputError, match=f"{path.name} would be replaced".replace("+", r"\+")):
            foldlex(RUNS[name])
        assert contents("out") == written | {path: MINE}
        path.write_bytes(written[path])


def test_superpositions_are_not_read_back_and_stale_ones_go(inputs):
    line = "search in -o hits.tsv --superposed in/sup"
    foldlex(line)
    hits, first = Path("hits.tsv").read_text(), contents("in/sup")
    Path("in/sup/notes.txt").write_bytes(MINE)
    foldlex(line)
    assert Path("hits.tsv").read_text() == hits
    foldlex(f"{line} --max-hits 2")
    assert {Path("in/sup/notes.txt")} < set(contents("in/sup"))
    assert set(first) - set(contents("in/sup"))


def test_a_named_output_among_the_inputs_does_not_become_one(inputs):
    for _ in range(2):
        foldlex("compare in in/1ubi_A.pdb --superposed in/fit.pdb")
    foldlex("read in -o chains.tsv")
    assert len(Path("chains.tsv").read_text().splitlines()) == 1 + len(STRUCTURES)


def test_a_file_linked_from_an_input_folder_is_an_input(inputs):
    Path("in/1ubi_A.pdb").rename("elsewhere.pdb")
    Path("in/1ubi_A.pdb").symlink_to("../elsewhere.pdb")
    with pytest.raises(InputError, match="already an input"):
        foldlex("topology in -o t.tsv --gff3 elsewhere.pdb")


@pytest.mark.parametrize(
    ("make", "use", "stored"),
    [
        ("index in -o db", "read db", "skipped.parquet"),
        ("alphabet a.fasta b.fasta -o db", "alphabet-apply db a.fasta", "tree.parquet"),
    ],
)
def test_a_stored_folder_keeps_its_files_and_takes_new_ones(inputs, make, use, stored):
    for line in (make, f"{use} -o db/x.parquet", f"{use} -o db/x.parquet"):
        foldlex(line)
    with pytest.raises(InputError, match="already an input"):
        foldlex(f"{use} -o db/{stored}")


def test_a_looping_link_among_the_named_inputs_is_skipped(inputs):
    Path("loop.pdb").symlink_to("loop.pdb")
    for _ in range(2):  # The second time, the inputs are compared with the existing output.
        foldlex("read loop.pdb in/1ubi_A.pdb -o x.tsv")
    assert "loop.pdb\tunreadable" in Path("x.skipped.tsv").read_text()


@pytest.mark.parametrize("side", ["summary", "levels", "skipped"])
def test_a_side_table_with_a_column_of_the_users_is_theirs(inputs, side):
    foldlex("cluster in -o x.tsv --method three-way")
    foldlex("cluster in -o x.tsv")
    path = Path(f"x.{side}.tsv")
    annotated = path.read_text().replace("\n", "\tnote\n")
    path.write_text(annotated)
    with pytest.raises(InputError, match="would be replaced"):
        foldlex("cluster in -o x.tsv")
    assert path.read_text() == annotated


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("similar_structures", ["profiles.parquet"]),
        ("similarity_matrix", ["in", "profiles.parquet"]),
        ("map_structures", ["profiles.parquet"]),
        ("sweep_settings", ["in", "labels.tsv"]),
        ("break_down_hits", ["pairs.tsv", "in", "labels.tsv"]),
        ("evaluate_hits", ["pairs.tsv", "labels.tsv"]),
        ("evaluate_domains", ["pairs.tsv", "labels.tsv"]),
        ("assign_structures", ["in", "in", "labels.tsv"]),
        ("classify_structures", ["in", "in", "labels.tsv"]),
        ("lay_out_structures", ["profiles.parquet"]),
    ],
)
def test_no_function_writes_over_its_input(inputs, function, arguments):
    with pytest.raises(InputError, match="already an input"):
        getattr(api, function)(*arguments, output=arguments[-1])
