import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from foldlex.cli import cli
from foldlex.core.errors import InputError
from foldlex.evaluate.hits import evaluate_hits
from foldlex.evaluate.sweep.breakdown import break_down_hits, break_down_profiles, labelled_set
from foldlex.evaluate.sweep.runs import hold_out, sweep_settings
from foldlex.evaluate.sweep.secondary import secondary_structure
from foldlex.evaluate.sweep.settings import SweepSettings
from foldlex.lff.profiles import profile_structures
from foldlex.lff.settings import CodebookSettings
from foldlex.lff.similarity import similar_structures
from foldlex.structures.labels import Labels

QUICK = CodebookSettings(patterns=10, window=6, windows=500)
NONE = {"patterns": (), "window": (), "proteins": (), "method": ()}


def helix(length):
    turns = np.radians(100) * np.arange(length)
    return np.c_[2.3 * np.cos(turns), 2.3 * np.sin(turns), 1.5 * np.arange(length)]


def strand(length):
    return np.c_[3.3 * np.arange(length), np.zeros(length), 1.9 * (np.arange(length) % 2)]


@pytest.fixture(scope="module")
def known(example_structures, example_folder):
    return labelled_set(example_structures, example_folder / "labels.tsv")


def test_ideal_helices_and_sheets_are_recognised():
    assert secondary_structure(helix(20)).helix == 1
    alone = secondary_structure(strand(20))
    assert alone.helix == alone.strand == secondary_structure(helix(4)).helix == 0
    beside = strand(10) + np.array([0, 4.8, 0])
    parallel = secondary_structure(np.r_[strand(10), beside])
    hairpin = secondary_structure(np.r_[strand(10), beside[::-1]])
    assert parallel.parallel_rungs == parallel.rungs >= 8
    assert hairpin.strand > 0.7
    assert hairpin.parallel_rungs == 0


def test_groups_follow_length_class_and_geometry():
    chains = {"short": helix(59), "long": helix(60), "loose": strand(80), "bare": helix(30)}
    known = labelled_set(chains, {"loose": "g.1.1.1", "long": "a.1.1.1", "short": "a.2.1.1"})
    ids = np.array(known.structures.ids)
    assert {name: set(ids[members]) for name, members in known.groups().items()} == {
        "all": {"short", "long", "loose"},
        "under 60 residues": {"short"},
        "class g": {"loose"},
        "little secondary structure": {"loose"},
    }


def test_each_point_differs_from_the_centre_in_what_it_varies():
    points = SweepSettings(QUICK, (5, 10, 5), (8,), (), ("textbook", "clara", "pam")).points()
    assert [
        (varied, {name: value for name, value in vars(point).items() if value != vars(QUICK)[name]})
        for varied, point in points
    ] == [
        ("centre", {}),
        ("patterns", {"patterns": 5}),
        ("window", {"window": 8}),
        ("method", {"sample_size": 60}),
        ("method", {"method": "pam"}),
    ]


@pytest.mark.parametrize("bad", [{"patterns": (0,)}, {"method": ("kmeans",)}, {"seeds": 0}])
def test_an_impossible_point_is_refused_at_once(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        SweepSettings(**bad)


def test_held_out_structures_give_no_medoid(known):
    pool, held_out = hold_out(known.structures, 10, 0)
    assert sorted(pool.ids + held_out.ids) == sorted(known.structures.ids)
    assert len(held_out) == len(known.structures) // 10


def test_profiles_measure_as_the_table_of_all_their_pairs_does(known):
    # Some structures have no profile, and count as misses both ways.
    profiles = profile_structures(known.structures.take(range(5, len(known.labels))), None, QUICK)
    hits = similar_structures(profiles, neighbours=len(profiles))
    direct = pd.DataFrame(break_down_profiles(profiles, known.labels, known.groups()))
    pd.testing.assert_frame_equal(direct, break_down_hits(hits, known.structures, known.labels))
    assert direct.top1[0] == evaluate_hits(hits, known.labels).top1 > 0.3


def test_where_narrows_the_queries_of_a_breakdown_but_not_its_targets():
    chains = {"a": helix(30), "b": helix(70), "c": helix(70), "d": helix(70)}
    names = ["x", "x", "y", "y"]
    labels = Labels(list(chains), names, "flat", {"label": names}, {"set": list("1212")})
    hits = pd.DataFrame({"query": ["a", "c"], "target": ["b", "b"], "score": 1.0})
    groups = break_down_hits(hits, chains, labels, where={"set": "1"})
    assert groups[["group", "structures", "top1"]].to_numpy().tolist() == [
        ["all", 2, 0.5],
        ["under 60 residues", 1, 1.0],
    ]


def test_more_patterns_fit_held_out_windows_better_and_seeds_repeat(known):
    settings = SweepSettings(QUICK, **{**NONE, "patterns": (2, 40)}, seeds=2)
    first, again = (
        sweep_settings(known.structures, known.labels, settings, threads=threads)
        for threads in (1, 2)
    )
    times = ["learn_seconds", "count_seconds"]
    assert (first[times] > 0).all(axis=None)
    pd.testing.assert_frame_equal(first.drop(columns=times), again.drop(columns=times))
    overall = first[first.group == "all"]
    assert overall.quality.nunique() == 6
    means = overall.groupby("patterns")[["quality", "top1"]].mean()
    assert means.quality.is_monotonic_decreasing
    assert means.top1[40] > means.top1[2]


def test_one_label_cannot_be_swept():
    with pytest.raises(InputError, match="at least two"):
        sweep_settings({"a": helix(30), "b": helix(40)}, {"a": "x", "b": "x"})


def test_the_command_writes_a_table_and_a_picture(known, example_folder, tmp_path, monkeypatch):
    def sweep(more):
        line = f"sweep s.parquet --labels l.tsv --patterns 10 --windows 500 --seeds 1 {more}"
        return CliRunner().invoke(cli, line.split())

    monkeypatch.chdir(tmp_path)
    known.structures.write("s.parquet")
    shutil.copy(example_folder / "labels.tsv", "l.tsv")
    assert sweep("--vary window=4 --vary method=PAM,textbook -o out.tsv").exit_code == 0
    runs = pd.read_csv("out.tsv", sep="\t").query("group == 'all'")
    assert runs[["window", "method", "sample_size"]].to_numpy().tolist() == [
        [10, "clara", 140],
        [4, "clara", 140],
        [10, "pam", 500],
        [10, "clara", 60],
    ]
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
    assert "already an input" in str(sweep("-o l.tsv").exception)
    assert "must start with" in sweep("--vary cap=5 -o out.tsv").output
    assert "not a valid integer" in sweep("--vary window=big -o out.tsv").output
