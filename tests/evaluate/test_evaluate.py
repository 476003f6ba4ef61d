import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldlex.core.errors import InputError
from foldlex.evaluate.clusters import evaluate_clusters
from foldlex.evaluate.hits import evaluate_hits
from foldlex.structures.labels import Labels

LABELS = "id,label,split\nq,a.1.1.1,test\nfam,a.1.1.1,\nsup,a.1.1.2,\nfold,a.1.2.1,\nfar,b.1.1.1,\n"
HITS = [("q", "q", 9), ("q", "fam", 5), ("q", "sup", 4), ("q", "far", 3), ("q", "fold", 3)]


def plain_measures(hits, labels, zero_is_a_family):
    def shared(a, b):
        count = sum(labels[a].split(".")[:n] == labels[b].split(".")[:n] for n in (2, 3, 4))
        has_no_family = labels[a].endswith(".0") or labels[b].endswith(".0")
        return 4 if count >= 2 and has_no_family and not zero_is_a_family else count

    sensitivities, top1 = [], []
    for query in labels:
        best = [[], [], [], [], []]  # The last: of the superfamily, and perhaps of the family.
        for target in labels.keys() - {query}:
            scores = [score for *pair, score in hits if pair == [query, target]]
            best[shared(query, target)].append(max(scores, default=-1))
        if all(best[1:4]):
            false = max(best[0], default=-1)
            sensitivities.append([np.mean(np.array(best[n]) > false) for n in (3, 2, 1)])
        if superfamily := best[2] + best[3] + best[4]:
            top1.append(max(superfamily) > max(best[0] + best[1], default=-1))
    return np.mean(sensitivities, axis=0), np.mean(top1)


@given(st.integers(0, 1000), st.booleans())
def test_agrees_with_a_loop_over_queries(seed, as_written):
    rng = np.random.default_rng(seed)
    labels = {f"s{k}": "a.{}.{}.{}".format(*rng.integers([2, 2, 3])) for k in range(36)}
    hits = [(f"s{a}", f"s{b}", score % 5) for a, b, score in rng.integers(36, size=(400, 3))]
    given_labels = Labels.from_mapping(labels).as_written() if as_written else labels
    found = evaluate_hits(pd.DataFrame(hits, columns=["query", "target", "score"]), given_labels)
    sensitivity, top1 = plain_measures(hits, labels, as_written)
    assert list(found.sensitivity.values()) == pytest.approx(sensitivity)
    assert found.top1 == pytest.approx(top1)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("query\ttarget\tcosine\n", "{}\t{}\t{}\n"),
        ("query\ttarget\tscore\n", "{}\t{}\t{}\t\n \n"),
        ("Hits\nTarget;Query;Evalue\n", "{1};{0};1e-{2}\n"),
        ("qseqid;sseqid;TM\n", "{};{};0,{}\n"),
        ("# BLASTP\n", "{}\t{}\t0.5\t9\t1\t0\t1\t9\t1\t9\t1.0E-03\t{}\n"),
        ("", "{}.pdb\t{}.pdb\t0.5\t9\t1\t0\t1\t9\t1\t9\t1.0E-03\t{}\n"),
    ],
)
def test_tables_of_each_form(tmp_path, header, row):
    (tmp_path / "labels.csv").write_text(LABELS)
    (tmp_path / "hits.txt").write_text(header + "".join(row.format(*hit) for hit in HITS))
    found = evaluate_hits(tmp_path / "hits.txt", tmp_path / "labels.csv", where={"split": "test"})
    assert found.sensitivity == {"family": 1, "superfamily": 1, "fold": 0}
    assert (found.top1, found.top1_queries) == (1, 1)


def test_an_id_with_no_hits_is_a_miss_unless_left_out():
    hits = pd.DataFrame({"query": ["a", "b"], "target": ["b", "a"], "score": [1, 1]})
    labels = dict.fromkeys("abc", "kinase")
    assert evaluate_hits(hits, labels).top1 == pytest.approx(2 / 3)
    assert evaluate_hits(hits, labels, only_listed=True).sensitivity == {"label": 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [({"score": "tm"}, "no one column 'tm'"), ({"where": {"set": "x"}}, "no column 'set'")],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        evaluate_hits(
            pd.DataFrame(HITS, columns=["query", "target", "score"]), {"q": "x"}, **options
        )


def test_clusters_are_not_judged_by_a_family_numbered_0(tmp_path):
    (tmp_path / "clusters.csv").write_text("id,cluster\na,1\nb,1\nc,1\nd,2\n")
    labels = {"a": "a.1.1.1", "b": "a.1.1.1", "c": "a.1.1.0", "d": "a.1.1.0"}
    scores = evaluate_clusters(tmp_path / "clusters.csv", labels)
    by_truth = {truth: score for (_, truth), score in scores.items()}
    assert by_truth["family"] == (1, 1, 1) and by_truth["superfamily"].recall == 5 / 8


@pytest.mark.parametrize(
    ("order", "column", "top1"),
    [([0, 1], "score", 1), ([1, 0], "score", 0), ([0, 1], "bits", 1), ([1, 0], "bits", 0)],
)
def test_a_table_is_measured_by_its_own_ranking(order, column, top1):
    """The relative has the better E-value, and the stranger the better score."""
    hits = pd.DataFrame({"query": "a", "target": ["b", "c"], column: [4, 5], "evalue": [0.1, 2]})
    labels = {"a": "a.1.1.1", "b": "a.1.1.2", "c": "b.1.1.1"}
    assert 2 * evaluate_hits(hits.iloc[order], labels).top1 == top1
    assert evaluate_hits(hits.iloc[order], labels, score=column).top1 == 0
