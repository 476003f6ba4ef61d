from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foldlex.cluster.similarities import cluster_similarities, merge_families
from foldlex.core.errors import InputError

PAIRS = [("a", "b", 0.9), ("b", "c", 0.8), ("a", "c", 0.85), ("d", "e", 0.95), ("c", "d", 0.1)]
FRAME = pd.DataFrame(PAIRS, columns=["query", "target", "score"])
MATRIX = FRAME.pivot(index="query", columns="target", values="score").reindex(
    index=list("abcde"), columns=list("abcde")
)
MATRIX = MATRIX.rename_axis(index=None, columns=None)


def groups(members):
    return sorted("".join(sorted(some.id)) for _, some in members.groupby("cluster"))


def blast(pairs):
    return "".join(f"{a}\t{b}\t50\t9\t1\t0\t1\t9\t1\t9\t{e}\t{bits}\n" for a, b, e, bits in pairs)


@pytest.mark.parametrize(
    "text",
    [
        FRAME.to_csv(index=False),
        FRAME.to_csv(),
        FRAME[::-1].to_csv(index=False, header=False, sep=" "),
        FRAME.to_csv(index=False, header=["Protein 1", "Protein 2", "TM"], sep="\t"),
        "\ufeffMy pairs;;\r\n;;\r\n" + FRAME.to_csv(index=False, sep=";", decimal=","),
        "# BLASTP\n" + blast((a, b, 1e-5, score) for a, b, score in PAIRS),
        MATRIX.to_csv(),
        MATRIX.to_csv(sep="\t", na_rep="NA", index_label=False),
        MATRIX[::-1].to_csv(index_label="id"),
    ],
)
def test_every_form_of_a_table_gives_the_same_clusters(tmp_path, text):
    (tmp_path / "pairs.txt").write_text(text, "utf-8")
    found = cluster_similarities(tmp_path / "pairs.txt", shifts=0.5, distances=False)
    assert groups(found.members) == ["abc", "de"]
    assert found.table.equals(cluster_similarities(FRAME, shifts=0.5).table)
    assert found.table.equals(cluster_similarities(MATRIX, shifts=0.5, distances=False).table)


def test_numbered_items_are_pairs_not_a_matrix(tmp_path):
    (tmp_path / "pairs.txt").write_text("1 2 1\n2 1 1\n3 4 1\n")
    found = cluster_similarities(tmp_path / "pairs.txt", distances=False)
    assert groups(found.members) == ["12", "34"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("query,target,score\na,b,1\n\nb,c,high\n", "line 4: 'high' is not"),
        ("a,b,1\nb,c,nan\n", "line 2: 'nan' is not"),
        ("a,b,1\nb,c\n", "line 2: 2 cells"),
        ("a,b,1\nb,c,1,5\n", "line 2: 4 cells"),
        ("a,b,1\n,c,1\n", "line 2: an id is missing"),
        ("a,b,\nb,c,1\n", "line 1"),
        ("a,b,1\nb,c,1\nb,d,\n", "line 3: a score is missing"),
        ("a,b,NA\nb,c,1\na,c,1\n", "line 1: 'NA' is not"),
        ("query,target,x,y\na,b,1,2\n", "line 1: .* x, y"),
        (",a,b\na,1,2\nb,2\n", "line 3: 1 scores for 2"),
        (",a,b\na,1,2\nc,2,1\n", "line 3: 'c' heads no column"),
        (",X1a,b\n1a,1,2\nb,2,1\n", "line 2: '1a' heads no column, .* is 'X1a'"),
        (",a,b\na,#DIV/0!,2\nb,2,1\n", "line 2: '#DIV/0!' is not"),
        (",a,b\nA,1,2\nB,2,1\n", "line 2: 'A' heads no column"),
        ("id,a,b\nA,1,2\nB,2,1\n", "line 2: 'A' heads no column"),
        (",a,a\na,1,2\na,2,1\n", "two columns are named 'a'"),
        ("query;target;bits\na;b;23.800\nb;c;950\n", "line 2: '23.800' is ambiguous"),
        ("query;target;bits\na;b;0,5\na;c;0.5\nb;c;1,500\n", "line 4: '1,500' is ambiguous"),
        ("a,b,c\n1,.5,0\n.5,1,0\n0,0,1\n", "line 1: .* same labels down and across"),
        (",a,b\na,1,2\n", "no row for 'b'"),
        ("query,target,score\n", "no similarities"),
    ],
)
def test_a_malformed_table_is_refused_by_its_row(tmp_path, text, message):
    (tmp_path / "pairs.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        cluster_similarities(tmp_path / "pairs.csv")


def test_a_frames_missing_score_is_refused_by_its_row():
    with pytest.raises(InputError, match="row 2: a score is missing"):
        cluster_similarities(FRAME.assign(score=[1, np.nan, 1, 1, 1]))


def test_shifts_give_levels_that_report_their_nesting_and_scatter(foldlex):
    FRAME.to_parquet("pairs.parquet")
    foldlex("cluster-table", "pairs.parquet", "--shift=0.5", "--shift=0.88", "-o", "out.tsv")
    levels = pd.read_csv("out.levels.tsv", sep="\t")
    assert levels.level.tolist() == [0.88, 0.5] and levels.clusters.tolist() == [3, 2]
    assert levels.nested[0] == 1 and (levels.best_cluster <= levels.spectral_bound).all()
    summary = pd.read_csv("out.summary.tsv", sep="\t").query("level == 0.5")
    assert summary.intensity.tolist() == pytest.approx([2 * 1.05 / 9, 2 * 0.45 / 4])
    d = pd.read_csv("out.tsv", sep="\t").query("level == 0.5").set_index("id").loc["c"]
    assert (d.representative, d.score, d.next_representative, d.next_score) == ("a", 0.85, "d", 0.1)


def test_levels_that_cross_say_so():
    pairs = [(a, b, 0.7) for a in "abcd" for b in "abcd"] + [("d", "e", 1.0)]
    found = cluster_similarities(pd.DataFrame(pairs), shifts=[0.9, 0.4], distances=False)
    assert found.levels.nested[0] == 0


def test_three_way_clusters_have_an_intensity_in_each_score():
    frame = FRAME.assign(identity=[0.2, 0.2, 0.2, 0.9, 0.1])
    summary = cluster_similarities(frame, scores=["score", "identity"], shifts=[(0.5, 0.1)]).summary
    assert summary.intensity_identity.tolist() == pytest.approx([0.1 * 2 / 3, 0.4])


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (FRAME.assign(score=1 - FRAME.score), {"distances": True}),
        (FRAME.assign(evalue=[1e-9, 0, 1e-20, 1e-25, 5]).drop(columns="score"), {}),
        (FRAME[:4], {"sets": "jaccard"}),
    ],
)
def test_distances_evalues_and_neighbour_sets(frame, options):
    assert groups(cluster_similarities(frame, **options).members) == ["abc", "de"]


def table_of_pairs(tmp_path, name, near, far, itself=None):
    rows = [(a, b, near) for a, b in ("ab", "ac", "bc", "de")] + [("c", "d", far), ("a", "e", far)]
    rows += [(a, a, itself) for a in "abcde" if itself is not None]
    header = [("query", "target", name)] if name else []
    (tmp_path / "p.tsv").write_text("".join(f"{a}\t{b}\t{x}\n" for a, b, x in header + rows))
    return tmp_path / "p.tsv"


@pytest.mark.parametrize(
    ("column", "side"),
    [
        (("", 1e-40, 5.2), "lower"),
        (("", 1e-40, 0.5, 0), "lower"),
        (("", 0.9, 0.1, 1), "higher"),
        (("pvalue", 1e-9, 0.5), "lower"),
        (("E-Value", 1e-9, 3), "lower"),
        (("dist", 0.1, 0.9), "lower"),
        (("cosine distance", 0.1, 0.9), "lower"),
        (("RMSD (A)", 1.2, 9), "lower"),
        (("TM-score", 0.9, 0.1, 0), "higher"),
        (("p_fold", 0.9, 1e-9), "higher"),
        (("mine", 40, 3, 90), "higher"),
    ],
)
def test_the_direction_is_told_from_the_name_or_the_values(tmp_path, caplog, column, side):
    caplog.set_level("INFO")
    assert groups(cluster_similarities(table_of_pairs(tmp_path, *column)).members) == ["abc", "de"]
    assert f"with {side} values as closer" in caplog.text


@pytest.mark.parametrize(
    ("column", "distances"),
    [
        (("", 0.1, 0.9), True),
        (("", 0.9, 0.1), False),
        (("", 1e-20, 0.5), True),
        (("", 1.2, 9, 0), True),
        (("value", 0.9, 0.1), False),
        (("score", 1e-30, 4), True),
        (("score", 1.2, 9, 0), True),
        (("-log10(evalue)", 30, 1), False),
        (("evalue", 30, 1, 99), False),
        (("1 - TM", 0.1, 0.9), True),
    ],
)
def test_a_direction_in_doubt_is_asked_for(tmp_path, column, distances):
    path = table_of_pairs(tmp_path, *column)
    with pytest.raises(InputError, match=r"--distances .* --similarities"):
        cluster_similarities(path)
    assert groups(cluster_similarities(path, distances=distances).members) == ["abc", "de"]


def test_a_frames_matrix_names_the_label_that_differs():
    with pytest.raises(InputError, match="'x' heads no column"):
        cluster_similarities(MATRIX.rename(index={"a": "x"}))


def test_an_item_may_be_in_two_clusters():
    pairs = [(a, b, 1.0) for some in ("abcde", "efgh") for a in some for b in some]
    found = cluster_similarities(pd.DataFrame(pairs), shifts=0.3, overlap=True, distances=False)
    assert groups(found.members) == ["abcde", "efgh"]


@pytest.mark.parametrize(
    "members", ["Family,Protein\nAb,a\nAB,b\nC,c\nD,d\n", "a\ta\na\tb\nc\tc\nd\td\n"]
)
def test_families_with_the_same_homologues_merge(foldlex, members):
    Path("members.txt").write_text(members)
    hits = [(member, other, 1e-9, 50) for member in "bc" for other in "uvwxyz"]
    Path("hits.m8").write_text(blast([*hits, *(("d", other, 5, 9) for other in "uvwxyz")]))
    foldlex("merge-families", "members.txt", "hits.m8", "-o", "merged.tsv")
    assert groups(pd.read_csv("merged.tsv", sep="\t")) == ["abc", "d"]
    assert groups(merge_families("members.txt", "hits.m8", evalue=10).members) == ["abcd"]
    Path("labels.csv").write_text("id,label\na,x\nb,x\nc,y\nd,y\n")
    report = foldlex("evaluate-clusters", "merged.tsv", "--labels=labels.csv")
    assert report.split()[-3:] == ["0.667", "0.750", "0.706"]


def test_a_member_of_two_families_is_refused(tmp_path):
    (tmp_path / "members.csv").write_text("id,family\na,A\nb,A\na,B\n")
    with pytest.raises(InputError, match="line 4: 'a' is in both"):
        merge_families(tmp_path / "members.csv", FRAME)
