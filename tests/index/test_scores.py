"""Whatever an index's store holds, or has been through, the tables are those of a clean run."""

import resource
import signal
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from foldlex import (
    InputError,
    build_index,
    classify_structures,
    cluster_structures,
    open_index,
    read_structures,
    search_structures,
)
from foldlex.classify import transfer
from foldlex.cli import cli
from foldlex.encoder import encoding
from foldlex.index import scores as stored_scores
from foldlex.index import store
from foldlex.index.scores import Tiling, score_files_in
from foldlex.io import packs, spool
from foldlex.search import candidates, hits, scores
from foldlex.structures.collection import Structures


@pytest.fixture(scope="module")
def chains(example_structures, joined, as_frame):
    """Forty, of which the first holds two copies of another."""
    short = example_structures.to_frame().query("length < 170")[["id", "sequence", "ca"]]
    twice = as_frame(**{"0twice": joined(short.id.iloc[0], short.id.iloc[0])[0]})
    return Structures.from_frame(pd.concat([twice, short[:39]]))


@pytest.fixture(scope="module")
def clean(chains):
    return search_structures(chains, threads=1)


@pytest.fixture
def small_pieces(monkeypatch, clean):
    """So that forty chains take every path that a hundred thousand do."""
    limits = {
        stored_scores: {"MIN_BAND": 9},
        store: {"SHARD_SPANS": 10, "MAX_SHARDS_IN_MEMORY": 1},
        encoding: {"_BATCH_RESIDUES": 500},
        candidates: {"_BATCH_QUERY_SPANS": 7, "_MAX_BATCH_TARGET_SPANS": 5},
        scores: {"_BATCH_CANDIDATES": 6},
        hits: {"_BATCH_MATCHES": 90, "_BATCH_HITS": 40, "_FEW_TARGETS": 0},
        spool: {"HELD_BYTES": 1000},
    }
    for module, values in limits.items():
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)


pytestmark = pytest.mark.usefixtures("small_pieces")


@pytest.fixture
def compared(monkeypatch):
    """The keys of each pair of chains that gets aligned."""
    found, original = [], scores.score_candidates

    def noting(waiting, is_opposite, residues, model):
        a, b = residues
        found.extend({a.keys[x], b.keys[y]} for x, y in np.unique(waiting["chain"], axis=0))
        return original(waiting, is_opposite, residues, model)

    monkeypatch.setattr(scores, "score_candidates", noting)
    return found


def run(*words):
    done = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == 0, done.output


def score(*words, parts=1):
    for part in range(parts, 0, -1):
        run("score", *words, f"--part={part}", f"--parts={parts}", f"--threads={part}")


def same(one, other):
    return all(a.equals(b) for a, b in zip(one, other, strict=True))


def files(folder):
    paths = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def flip(path, place):
    data = bytearray(path.read_bytes())
    data[place] ^= 0x10
    path.write_bytes(data)


def test_pieces_and_threads_change_nothing(chains, clean):
    assert len(clean.hits) > 100 and len(clean.repeats)
    assert same(search_structures(chains, threads=3), clean)
    assert same(search_structures(chains, chains.take(np.arange(len(chains))))[:3], clean[:3])


@pytest.mark.parametrize("seed", range(2))
def test_only_new_pairs_are_aligned_whatever_the_history(chains, tmp_path, compared, seed):
    rng, before = np.random.default_rng(seed), set()
    members = rng.permutation(len(chains))
    for parts, count in ((3, 30), (2, 34), (5, 14), (1, 14), (2, 22)):
        some = chains.take(rng.permutation(members[:count]))
        keys = set(build_index(some, tmp_path, drop=True).keys)
        compared.clear()
        fresh = search_structures(some)
        needed = sorted(sorted(pair) for pair in compared if not pair <= before)
        assert same(search_structures(tmp_path), fresh)
        compared.clear()
        score(tmp_path, parts=parts)
        assert sorted(map(sorted, compared)) == needed
        compared.clear()
        assert same(search_structures(tmp_path), fresh) and not compared
        index, before = open_index(tmp_path), keys
        assert len(score_files_in(tmp_path / "store")) == len(Tiling.grid(index, index).tiles)


def test_a_reference_is_only_read_and_serves_classify(chains, tmp_path, compared, monkeypatch):
    queries, reference = tmp_path / "queries", tmp_path / "reference"
    build_index(chains.take(np.arange(0, 40, 3)), queries)
    for count in (30, 36):
        targets = chains.take(np.arange(count))
        build_index(targets, reference)
        untouched = files(reference)
        score(queries, reference, parts=2)
    labels = {id_: id_[:2] for id_ in targets.ids[5:]}
    compared.clear()
    stored = files(queries)
    found = [search_structures(queries, reference)]
    assert not compared
    # Only the domains that get no label are searched again.
    with monkeypatch.context() as patch:
        patch.setattr(transfer._Classifier, "_search_alone", lambda _, rows, __: [-1] * len(rows))
        assert classify_structures(queries, reference, labels).level.any() and not compared
    found.append(classify_structures(queries, reference, labels))
    assert files(reference) == untouched and files(queries) == stored
    asked = open_index(queries).structures
    assert same(found[0], search_structures(asked, targets))
    assert found[1].equals(classify_structures(asked, targets, labels))


def test_cluster_gathers_the_scores_of_a_search(chains, tmp_path, compared):
    build_index(chains, tmp_path)
    fresh = cluster_structures(chains)
    alone = len(compared)
    score(tmp_path)
    compared.clear()
    assert cluster_structures(tmp_path).table.equals(fresh.table)
    assert len(compared) < alone / 5  # Only members that have no match to their representative.


def test_scores_serve_only_searches_that_they_are_complete_for(
    chains, clean, tmp_path, monkeypatch, compared
):
    monkeypatch.setattr(candidates, "USUAL_FALSE_RATES", (1, 1))
    build_index(chains, tmp_path)
    strict = search_structures(chains)
    lenient = search_structures(chains, evalue=1000)
    both = strict.hits.merge(clean.hits, on=["query", "target", "score"])
    assert len(both) == len(strict.hits) < len(clean.hits)
    score(tmp_path)
    for order in (1, -1):  # The same tiles, and then others.
        build_index(chains.take(np.arange(40)[::order]), tmp_path)
        found = search_structures(tmp_path, evalue=1000).hits.sort_values(["query", "target"])
        assert found.score.tolist() == lenient.hits.sort_values(["query", "target"]).score.tolist()
    build_index(chains, tmp_path)
    score(tmp_path, "--evalue=1000")
    assert same(search_structures(tmp_path, evalue=1000), lenient)
    compared.clear()
    assert same(search_structures(tmp_path), strict) and not compared


@pytest.mark.parametrize(
    "pattern", ["store/*-self-*", "store/*[0-9a-f]-????????????????.pack", "s*.pack"]
)
def test_damage_gives_an_error_or_the_clean_tables(chains, tmp_path, pattern, monkeypatch):
    monkeypatch.setattr(packs, "_CHUNK_BYTES", 4096)
    some = chains.take(np.arange(8))
    build_index(some, tmp_path)
    score(tmp_path)
    fresh, errors = search_structures(some, alignment=True), 0
    path = max(tmp_path.glob(pattern), key=lambda path: path.stat().st_size)
    sound = path.read_bytes()
    for place in [None, -1, -12, -20, -40, *range(0, len(sound), len(sound) // 12)]:
        path.unlink()
        path.write_bytes(sound[: len(sound) // 2] if place is None else sound)
        if place is not None:
            flip(path, place)
        try:
            assert same(search_structures(tmp_path, alignment=True), fresh)
        except InputError as error:
            assert "damaged" in str(error)
            errors += 1
    assert errors == 0 if "self" in pattern else errors > 5
    flip(path, 0)
    build_index(some, tmp_path)
    score(tmp_path)
    assert same(search_structures(tmp_path, alignment=True), fresh)
    for path in tmp_path.rglob("*.pack"):
        packs.Pack(path).check_all()


@contextmanager
def disk_full_at(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_leaves_the_earlier_index_whole(chains, clean, tmp_path):
    few = chains.take(np.arange(5))
    build_index(few, tmp_path)
    with pytest.raises(OSError), disk_full_at(20_000):
        build_index(chains, tmp_path)
    assert same(search_structures(tmp_path), search_structures(few))
    build_index(chains, tmp_path)
    with pytest.raises(OSError), disk_full_at(1500):
        score(tmp_path)
    assert not list(tmp_path.rglob("*.partial"))
    score(tmp_path)
    assert same(search_structures(tmp_path), clean)


KILLED_AT_A_RENAME = """
import os, signal, sys
from foldlex.cli import main
left, rename = iter(range(int(sys.argv.pop()))), os.replace
os.replace = lambda *a: os.kill(os.getpid(), 9) if next(left, None) is None else rename(*a)
main()
"""


@pytest.mark.parametrize(("command", "renames"), [("index", 1), ("index", 4), ("score", 0)])
def test_a_killed_run_is_taken_up_again(chains, clean, tmp_path, command, renames):
    few, index, table = chains.take(np.arange(5)), tmp_path / "index", tmp_path / "chains.parquet"
    build_index(few, index)
    chains.write(table)
    words = ["index", table, "-o", index] if command == "index" else ["score", index]
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_A_RENAME, *words, str(renames)])
    assert killed.returncode == -signal.SIGKILL
    assert same(search_structures(index), search_structures(few))
    build_index(table, index)
    score(index)
    assert search_structures(index).hits.equals(clean.hits)


def test_writers_may_overlap(chains, clean, tmp_path):
    index, table = tmp_path / "index", tmp_path / "chains.parquet"
    chains.write(table)

    def command(words):
        cli.main(list(map(str, words)), standalone_mode=False)

    def build(count):
        with suppress(InputError):  # Another run has the lock.
            build_index(chains.take(np.arange(count)), index, drop=True)

    shares = [(1, 2), (2, 2), (1, 3), (1, 1)]
    parts = [[f"--part={part}", f"--parts={parts}"] for part, parts in shares]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(command, (["encode", table, "-o", index, *part] for part in parts)))
        build(25)
        scoring = pool.map(command, (["score", index, *part] for part in parts[:2]))
        list(pool.map(build, (12, 33))), list(scoring)
        build(40)
        list(pool.map(command, (["score", index, *part] for part in parts)))
    assert same(search_structures(index), clean)


def test_no_score_file_stays_mapped(chains, tmp_path, monkeypatch):
    """A large search has more files than the system lets a process map."""
    build_index(chains.take(np.arange(30)), tmp_path)
    score(tmp_path)
    opened, counts = weakref.WeakSet(), []

    def noting(path):
        opened.add(pack := packs.Pack(path))
        counts.append(len(opened))
        return pack

    monkeypatch.setattr(stored_scores, "Pack", noting)
    search_structures(tmp_path, threads=1)
    build_index(chains, tmp_path)
    search_structures(tmp_path, threads=1)  # From the files of the earlier tiles.
    assert len(counts) > 20 and max(counts) <= 2


def test_a_narrowed_index_lends_its_encodings_and_scores(chains, tmp_path, monkeypatch, compared):
    index, table = tmp_path / "index", tmp_path / "hits.parquet"
    build_index(chains, index)
    score(index)
    stored, expected = files(index), search_structures(read_structures(index, exclude="1a*")).hits
    assert 0 < expected["query"].nunique() < len(chains)
    compared.clear()
    with monkeypatch.context() as barred:
        barred.delattr(encoding, "_encode")
        run("search", index, "--exclude=1a*", "-o", table)
    assert pd.read_parquet(table).equals(expected) and not compared

    (domains := tmp_path / "domains.tsv").write_text("id\trange\n0twice\t1-60\n")
    run("search", index, "--domains", domains, "-o", table)
    expected = search_structures(read_structures(index, domains=domains)).hits
    assert pd.read_parquet(table).equals(expected) and files(index) == stored
