import gzip
import re
import subprocess
import sys

import pandas as pd
import pytest

from foldlex import Structures, search_structures
from foldlex.cli import cli
from foldlex.results.run import Run
from foldlex.search import settings


@pytest.fixture
def foldlex(tmp_path):
    def call(*words, fails=False):
        command = [sys.executable, "-X", "importtime", "-m", "foldlex", *map(str, words)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == (2 if fails else 0), done.stderr[-2000:]
        return done

    return call


def test_index_search_classify_and_compare(foldlex, example_folder, tmp_path):
    files = example_folder / "files"
    query = files / "2hhb_A.pdb.gz"
    foldlex("index", files, "--exclude", "2hhb_A", "-o", "db")
    done = foldlex("search", query, "db", "-o", "hits.tsv")
    assert not re.search(r"\| +(pandas|sklearn|jax)$", done.stderr, re.MULTILINE)
    hits = pd.read_csv(tmp_path / "hits.tsv", sep="\t")
    expected = search_structures(query, tmp_path / "db", alignment=True).hits
    assert hits.target[0] == "2hhb_B"
    assert hits.score.tolist() == pytest.approx(expected.score.tolist())
    for name in ("repeats", "unmatched", "skipped"):
        assert (tmp_path / f"hits.{name}.tsv").read_text().startswith(("query\t", "id\t"))

    foldlex("search", query, "db", "-o", "hits.m8")
    rows = [line.split("\t") for line in (tmp_path / "hits.m8").read_text().splitlines()]
    assert [row[1] for row in rows] == expected.target.tolist()
    best = expected.iloc[0]
    pairs = list(zip(best.qaln, best.taln, strict=True))
    same, gaps = sum(a == b for a, b in pairs), len(re.findall("-+", f"{best.qaln} {best.taln}"))
    ranges = best.qstart, best.qend, best.tstart, best.tend
    assert float(rows[0][2]) == round(same / len(pairs), 3)
    assert [int(cell) for cell in rows[0][3:10]] == [len(pairs), best.aligned - same, gaps, *ranges]
    assert float(rows[0][10]) == pytest.approx(best.evalue, rel=1e-5)
    bits = [int(row[11]) for row in rows]
    assert bits == sorted(bits, reverse=True)

    foldlex("classify", query, "db", "--labels", example_folder / "labels.tsv", "-o", "c.parquet")
    assert pd.read_parquet(tmp_path / "c.parquet").label[0].startswith("a.1.1")

    said = foldlex("compare", query, files / "2hhb_B.pdb.gz", "--superposed", "both.pdb").stdout
    assert f"{best.score:.3f}" in said
    assert best.qaln[:60] in said
    sources = [gzip.decompress(path.read_bytes()) for path in (query, files / "2hhb_B.pdb.gz")]
    assert (tmp_path / "both.pdb").read_text().count("ATOM") == b"".join(sources).count(b"ATOM")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "in.parquet"], "already an input"),
        (["-o", "hits.xlsx"], "must end in"),
        (["-o", "hits.m8", "--mode", "profile"], "aligns nothing"),
        (["-o", "hits.tsv", "--model", "in.parquet"], "not a search model"),
    ],
)
def test_a_wrong_call_writes_nothing(foldlex, example_structures, tmp_path, words, message):
    example_structures.write(tmp_path / "in.parquet")
    assert message in foldlex("search", "in.parquet", *words, fails=True).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.parquet"]


def test_only_the_id_that_needs_quotes_gets_them(foldlex, chain, as_frame, tmp_path):
    frame = as_frame(**{'a"b': chain("2hhb_A"), "plain": chain("2hhb_B")})
    Structures.from_frame(frame).write(tmp_path / "in.parquet")
    foldlex("search", "in.parquet", "-o", "hits.m8")
    queries = [line.split("\t")[0] for line in (tmp_path / "hits.m8").read_text().splitlines()]
    assert queries == ['"a""b"'] * 2 + ["plain"] * 2


@pytest.mark.parametrize(
    ("largest", "options", "most"), [(3, [], 2), (4, [], 4), (3, ["--max-hits=3"], 3)]
)
def test_the_workflow_bounds_the_hits_of_a_large_set(
    largest, options, most, example_structures, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(settings, "LARGE_SET", largest)
    monkeypatch.setattr(settings, "BOUNDED_HITS", 2)
    monkeypatch.chdir(tmp_path)
    copies = example_structures.take([0] * 4).to_frame().assign(id=list("abcd"))
    Structures.from_frame(copies).write("in.parquet")
    words = ["search", "in.parquet", "--bounded", *options, "-o", "hits.parquet"]
    cli(words, standalone_mode=False)
    assert set(pd.read_parquet("hits.parquet")["query"].value_counts()) == {most}
    assert ("best 2 hits" in caplog.text) == (most == 2)
    run = Run({"hits": tmp_path / "hits.parquet"}, {})
    assert run.max_hits("hits") == (most if most < 4 else None)
