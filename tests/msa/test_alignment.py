"""Multiple alignments of the example's families, and the files that they are written as."""

import gzip
import re
import shutil
from io import StringIO
from itertools import permutations
from pathlib import Path
from xml.etree import ElementTree

import gemmi
import numpy as np
import pandas as pd
import pytest
from Bio import AlignIO, Phylo, SeqIO
from click.testing import CliRunner
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from foldlex import (
    InputError,
    Structures,
    align_structures,
    build_index,
    read_structures,
    search_structures,
)
from foldlex.cli import cli
from foldlex.train.augmentation import extended

PROTEASES = ["1a0j_A", "1abi_H", "1azz_B", "1bru_P", "1dan_H", "1euf_A"]
RELEASED = Path(__file__).parents[1] / "released" / "results"


@pytest.fixture(scope="module")
def named(library):
    return lambda ids: library.take(np.array([library.structures.ids.index(id_) for id_ in ids]))


@pytest.fixture(scope="module")
def proteases(named):
    return align_structures(named(PROTEASES), query="1bru_P", threads=1)


def columns_by_id(found):
    return dict(zip(found.ids, found.residue_columns, strict=True))


def run(*words):
    result = CliRunner().invoke(cli, ["align", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output


def test_the_catalytic_triad_shares_its_columns(proteases):
    table, numbers = proteases.columns, []
    for motif, letter in {"AA(H)C": "H", "[NHR](D)I[AM]": "D", "D(S)GGP": "S"}.items():
        found = {
            columns[re.search(motif, row.replace("-", "")).start(1)]
            for columns, row in zip(
                proteases.residue_columns, proteases.sequences.values(), strict=True
            )
        }
        (row,) = table.loc[list(found)].itertuples()
        assert (row.consensus, row.conservation, row.occupancy) == (letter, 1, 1)
        assert row.lddt > 0.85
        numbers.append(row.residue)
    assert numbers == ["57", "102", "195"]


def test_lddt_and_identity_are_as_defined(proteases):
    letters = np.array([list(row) for row in proteases.sequences.values()])
    ca = np.full((*letters.shape, 3), np.nan)
    ca[letters != "-"] = proteases.structures.traces().ca
    distances = [cdist(each, each) + np.diag(np.full(len(each), np.nan)) for each in ca]
    near, kept = np.zeros((2, len(ca), *letters.shape))
    for a, b in permutations(range(len(ca)), 2):
        change = np.where(distances[a] < 15, np.abs(distances[a] - distances[b]), np.nan)
        near[a, b] = np.isfinite(change).sum(axis=1)
        kept[a, b] = np.mean([(change < limit).sum(axis=1) for limit in (0.5, 1, 2, 4)], axis=0)
    query = proteases.ids.index(proteases.query)
    with np.errstate(invalid="ignore"):
        by_column = kept.sum((0, 1)) / near.sum((0, 1))
        by_member = (kept[query] + kept[:, query]).sum(1) / (near[query] + near[:, query]).sum(1)
    by_member[query] = 1
    both = (letters != "-") & (letters[query] != "-")
    identity = (both & (letters == letters[query])).sum(axis=1) / both.sum(axis=1)
    np.testing.assert_allclose(proteases.columns.lddt, by_column, atol=1e-3)
    np.testing.assert_allclose(proteases.members.lddt, by_member, atol=1e-3)
    np.testing.assert_allclose(proteases.members.identity, identity, atol=1e-3)
    assert proteases.members.aligned.tolist() == both.sum(axis=1).tolist()


def test_neither_order_nor_threads_change_anything(named, proteases):
    again = align_structures(named(PROTEASES[::-1]), query="1bru_P", threads=2)
    assert list(again.sequences.items()) == list(proteases.sequences.items())
    assert (again.newick, again.svg()) == (proteases.newick, proteases.svg())
    np.testing.assert_array_equal(again.transforms, proteases.transforms)


def test_the_tree_parts_lactate_from_malate_dehydrogenases(named):
    lactate, malate = ["1a5z_A_nterm", "1i0z_A_nterm", "1ldn_A"], ["1emd_A_nterm", "1mld_A_nterm"]
    tree = Phylo.read(StringIO(align_structures(named(lactate + malate)).newick), "newick")
    for group in (lactate, malate):
        assert sorted(leaf.name for leaf in tree.common_ancestor(group).get_terminals()) == group


def test_fragments_extra_domains_and_masked_linkers(chain, as_frame):
    rng, trypsin, ubiquitin = np.random.default_rng(0), chain("1a0j_A"), chain("1ubi_A")
    size = len(trypsin.ca)

    def with_ubiquitin(linker):
        coil = chain("1dpx_A").take(slice(linker)).unfolded(rng)
        return extended(extended(trypsin, coil, rng, 200), ubiquitin, rng, 200)

    head, tail = trypsin.take(slice(100)), trypsin.take(slice(120, None))
    frame = as_frame(
        short=with_ubiquitin(12),
        long=with_ubiquitin(30),
        other=extended(chain("1cih_A"), trypsin, rng, 200),
        head=head,
        tail=tail._replace(ca=Rotation.random(rng=1).apply(tail.ca.astype(float))),
    )
    frame["plddt"] = [np.full(len(ca), 90.0) for ca in frame.ca]
    frame.plddt[0][size : size + 12] = frame.plddt[1][size : size + 30] = 25
    structures = read_structures(Structures.from_frame(frame), min_plddt=50)
    found = align_structures(structures, query="head", threads=1)

    assert [found.sequences[id_].replace("-", "") for id_ in frame.id] == frame.sequence.tolist()
    columns = columns_by_id(found)
    shared = columns["short"][:size]
    assert columns["long"][:size].tolist() == columns["other"][-size:].tolist() == shared.tolist()
    assert [*columns["head"], *columns["tail"]] == [*shared[:100], *shared[120:]]
    assert columns["short"][-76:].tolist() == columns["long"][-76:].tolist()
    assert (found.columns.occupancy[columns["other"][:-size]] == 0.2).all()
    assert found.columns.lddt[columns["long"][size : size + 30]].isna().all()
    # The tail shares no column with the query, and yet lands where it was cut from.
    transform = found.transforms[found.ids.index("tail")]
    moved = frame.ca[4] @ transform[:, :3].T + transform[:, 3]
    np.testing.assert_allclose(moved, tail.ca, atol=0.1)


def test_the_files_agree_with_one_another(example_folder, tmp_path):
    files = [example_folder / "files" / f"{id_}.pdb.gz" for id_ in PROTEASES[:4]]
    run(*files, "-o", tmp_path)
    run(*files[:3], "-o", tmp_path, "--query", "1azz_B")
    rows = {each.id: str(each.seq) for each in AlignIO.read(tmp_path / "alignment.fasta", "fasta")}
    tree = Phylo.read(tmp_path / "tree.nwk", "newick")
    assert [leaf.name for leaf in tree.get_terminals()] == list(rows)
    assert sorted(path.stem for path in (tmp_path / "superposed").iterdir()) == PROTEASES[:3]

    a3m = {each.id: str(each.seq) for each in SeqIO.parse(tmp_path / "alignment.a3m", "fasta")}
    assert next(iter(a3m)) == "1azz_B"
    for id_, row in rows.items():
        matches = "".join(x for x, query in zip(row, rows["1azz_B"], strict=True) if query != "-")
        assert re.sub("[a-z]", "", a3m[id_]) == matches
        assert a3m[id_].upper().replace("-", "") == row.replace("-", "")

    ca = np.full((3, len(pd.read_csv(tmp_path / "columns.tsv", sep="\t")), 3), np.nan)
    for n, (id_, file) in enumerate(zip(PROTEASES[:3], files, strict=False)):
        moved, source = (
            gemmi.read_structure(str(path))[0]
            for path in (tmp_path / f"superposed/{id_}.pdb", file)
        )
        assert moved.count_atom_sites() == source.count_atom_sites()
        ca[n, np.array(list(rows[id_])) != "-"] = [r["CA"][0].pos.tolist() for r in moved[0]]
    assert (np.nanmedian(np.linalg.norm(ca - ca[2], axis=2), axis=1) < 1).all()


def test_names_stay_text(example_folder, tmp_path):
    names = ["a b's (1):2,;", "<script>&\x01", "=1+1"]
    for name, id_ in zip(names, PROTEASES, strict=False):
        packed = (example_folder / "files" / f"{id_}.pdb.gz").read_bytes()
        (tmp_path / f"{name}.pdb").write_bytes(gzip.decompress(packed))
    for _ in range(2):  # The superposed files do not become members.
        run(tmp_path, "-o", tmp_path / "out")
    headers = re.findall("^>(.*)", (tmp_path / "out/alignment.fasta").read_text(), re.M)
    assert sorted(headers) == sorted(names)
    assert "'a b''s (1):2,;':" in (tmp_path / "out/tree.nwk").read_text()
    texts = {each.text for each in ElementTree.parse(tmp_path / "out/alignment.svg").iter()}
    assert {names[0], "<script>&?"} <= texts
    assert "'=1+1" in (tmp_path / "out/members.tsv").read_text()
    with pytest.raises(InputError, match="already an input"):
        run(tmp_path / "out/superposed", "-o", tmp_path / "out")


def test_a_large_alignment_is_drawn_without_letters(proteases, monkeypatch):
    def texts():
        return " ".join(each.text or "" for each in ElementTree.fromstring(proteases.svg()).iter())

    assert "GDSGGP" in texts()
    monkeypatch.setattr("foldlex.msa.picture.MAX_NAMED", 5)
    monkeypatch.setattr("foldlex.msa.picture.MIN_OCCUPANCY", 0.4)
    assert "GDSGGP" not in texts()
    assert f"Not shown: {(proteases.columns.occupancy < 0.4).sum()} columns" in texts()


def test_a_cluster_or_a_querys_hits_from_a_results_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    results = shutil.copytree(RELEASED, tmp_path / "results")
    clusters = pd.read_parquet(results / "clusters.parquet").query("level == 'fold'")
    number = clusters.set_index("id").cluster["1zfd_finger"]
    found = align_structures(results, cluster=number, level="fold")
    assert sorted(found.ids) == ["1zaa_finger1", "1zfd_finger", "2drp_finger1"]
    run(results, "--query", "2hhb_B", "-o", tmp_path / "out")
    members = pd.read_csv(tmp_path / "out/members.tsv", sep="\t")
    assert (sorted(members.id), set(members["query"])) == (["2hhb_A", "2hhb_B"], {"2hhb_B"})
    for settings, message in (
        ({}, "--cluster or --query"),
        ({"cluster": 99}, "no cluster 99"),
        ({"query": "1ubi_A"}, "has no hit"),
        ({"query": "x"}, "no structure 'x'"),
    ):
        with pytest.raises(InputError, match=message):
            align_structures(results, **settings)


def test_a_second_family_is_warned_of(named, caplog):
    align_structures(named(PROTEASES[:2]))
    assert not caplog.text
    align_structures(named([*PROTEASES[:2], "2hhb_A", "2hhb_B"]))
    assert "2 chains, such as 2hhb_A, 2hhb_B" in caplog.text


@pytest.mark.parametrize(
    ("count", "settings", "limit", "message"),
    [
        (1, {}, None, "two chains or more"),
        (3, {"query": "x"}, None, "not among the members"),
        (3, {"cluster": 1}, None, "needs a results folder"),
        (3, {}, "alignment.MAX_MEMBERS", "the limit is 2"),
        (3, {}, "alignment.MAX_LENGTH", "cut it"),
        (3, {}, "progressive.MAX_CELLS", "hardly one family"),
    ],
)
def test_refusals(named, monkeypatch, count, settings, limit, message):
    if limit:
        monkeypatch.setattr(f"foldlex.msa.{limit}", 2)
    with pytest.raises(InputError, match=message):
        align_structures(named(PROTEASES[:count]), **settings)


def test_hits_in_the_reference_are_members_too(example_folder, tmp_path, monkeypatch):
    """One is also in the run, and another only shares an id with the query."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    results, files = shutil.copytree(RELEASED, tmp_path / "results"), example_folder / "files"
    names = {"same": "1zaa_finger1", "1zfd_finger": "1sp2_finger"}
    reference = {name: files / f"{id_}.pdb.gz" for name, id_ in names.items()}
    build_index(reference, results / "reference_index")
    hits = results / "reference_hits.parquet"
    search_structures(results / "index", results / "reference_index", output=hits)
    found = align_structures(results, query="1zfd_finger", evalue=1)
    assert sorted(found.ids) == [
        "1zaa_finger1",
        "1zfd_finger",
        "2drp_finger1",
        "reference/1zfd_finger",
    ]
