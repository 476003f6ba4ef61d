import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldlex import InputError
from foldlex.sequences import segments
from foldlex.sequences.annotated import AnnotatedProtein, Region
from foldlex.sequences.segments import cut_segments


def protein(name, *regions, length=100):
    sequence = ("ACDEFGHIKLMNPQRSTVW" * length)[:length]
    return AnnotatedProtein(name, sequence, tuple(Region(*region) for region in regions))


def names(sets):
    return [[record.id for record in records] for records in sets]


def test_helices_are_centred_and_kept_inside_the_protein():
    helices = protein("a", ("M", 1, 10), ("M", 41, 65), ("M", 92, 100))
    assert names(cut_segments([helices], "transmembrane")) == [
        ["a/1-21", "a/43-63", "a/80-100"],
        ["a/11-31", "a/66-86"],
    ]


def test_only_certain_n_termini_are_signal_examples():
    proteins = [
        protein("secreted", ("S", 1, 20)),
        protein("anchored", ("M", 5, 25)),
        protein("unknown", ("U", 1, 1)),
        protein("short", length=29),
    ]
    assert names(cut_segments(proteins, "signal")) == [["secreted/1-30"], ["anchored/1-30"]]


def test_signal_peptides_are_set_against_anchors_only():
    proteins = [
        protein("secreted", ("S", 1, 20), ("M", 60, 80)),
        protein("anchored", ("M", 15, 35)),
        protein("later", ("M", 25, 45)),
        protein("soluble"),
    ]
    sets = cut_segments(proteins, "signal_or_anchor")
    assert names(sets) == [["secreted/1-30"], ["anchored/1-30"]]


@given(st.lists(st.tuples(st.sampled_from("MBSUIO"), st.integers(1, 80), st.integers(0, 20))))
def test_segments_are_where_their_names_say_and_negatives_touch_nothing(marks):
    marked = protein(
        "p", *((label, at, at + more) for label, at, more in marks), ("M", 1, 9), length=130
    )
    positives, negatives = cut_segments([marked], "transmembrane", 9)
    for record in positives + negatives:
        start, end = map(int, record.id.removeprefix("p/").split("-"))
        assert record.sequence == marked.sequence[start - 1 : end]
        assert len(record.sequence) == 9
        assert record in positives or set(marked.labels[start - 1 : end]) <= set("IO.")


def test_surplus_negatives_are_drawn_by_seed(monkeypatch):
    monkeypatch.setattr(segments, "MAX_NEGATIVES", 5)
    proteins = [protein("a", ("M", 1, 21), length=2000)]
    first, again, other = (cut_segments(proteins, "transmembrane", seed=s)[1] for s in (0, 0, 1))
    assert len(first) == 5
    assert first == again != other


def test_a_missing_feature_is_named():
    with pytest.raises(InputError, match="no positive signal segment"):
        cut_segments([protein("a")], "signal")
