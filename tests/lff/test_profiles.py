import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import foldlex
from foldlex.core.errors import InputError
from foldlex.evaluate.hits import evaluate_hits
from foldlex.lff.codebook import AXES, read_codebook
from foldlex.lff.mapping import map_structures
from foldlex.lff.profiles import profile_structures, read_profiles
from foldlex.lff.settings import CodebookSettings
from foldlex.lff.similarity import similar_structures, similarity_matrix

SMALL = CodebookSettings(patterns=12, windows=1500)


@pytest.fixture(scope="module")
def trace(example_structures):
    return example_structures.traces().take([0]).ca[:60]


def test_counts_are_divided_by_each_patterns_norm(example_profiles):
    counts = example_profiles.counts.values
    np.testing.assert_allclose(
        example_profiles.values, counts / np.linalg.norm(counts, axis=0), 1e-6
    )


def test_the_map_is_the_truncated_svd_with_fixed_signs(example_profiles):
    u, s, vt = np.linalg.svd(example_profiles.values.astype(float), full_matrices=False)
    signs = np.sign(vt[np.arange(3), np.abs(vt[:3]).argmax(axis=1)])
    places = map_structures(example_profiles)[list(AXES)]
    np.testing.assert_allclose(places, u[:, :3] * s[:3] * signs, atol=1e-5)
    np.testing.assert_allclose(example_profiles.codebook.axes, vt[:3].T * signs, atol=1e-5)


def test_nearest_neighbours_are_mostly_of_one_superfamily(example_profiles, example_folder):
    hits = similar_structures(example_profiles)
    assert evaluate_hits(hits, example_folder / "labels.tsv").top1 > 0.7
    matrix = similarity_matrix(example_profiles)
    cells = [
        matrix.at[query, target] for query, target in zip(hits["query"], hits.target, strict=True)
    ]
    np.testing.assert_allclose(cells, hits.cosine, atol=1e-6)


def test_threads_and_input_order_change_nothing(example_structures):
    rows = np.arange(40)
    first = profile_structures(example_structures.take(rows), settings=SMALL, threads=1)
    second = profile_structures(example_structures.take(rows[::-1]), settings=SMALL, threads=3)
    assert np.array_equal(first.values, second.values[::-1])
    assert first.codebook_digest == second.codebook_digest


def test_a_saved_codebook_puts_structures_where_they_were(
    example_structures, example_profiles, tmp_path
):
    example_profiles.codebook.write(tmp_path / "codebook.parquet")
    later = profile_structures(example_structures.take([7, 3]), tmp_path / "codebook.parquet")
    expected = map_structures(example_profiles).iloc[[7, 3]].reset_index(drop=True)
    assert map_structures(later).equals(expected)
    best = similar_structures(later, example_profiles, neighbours=1)
    assert list(best.target) == later.ids and list(best.euclidean) == [0, 0]
    assert len(read_codebook(tmp_path / "codebook.parquet").learnt["sample_qualities"]) == 5


def test_two_codebooks_are_never_mixed(example_profiles, trace, tmp_path):
    other = profile_structures({"a": trace}, settings=SMALL)
    with pytest.raises(InputError, match="different codebooks"):
        similar_structures(other, example_profiles)
    with pytest.raises(InputError, match="other medoids"):
        other.codebook.normalise(example_profiles.counts)
    other.write(tmp_path / "profiles.parquet")
    example_profiles.codebook.write(tmp_path / "codebook.parquet")
    with pytest.raises(InputError, match="another codebook"):
        read_profiles(tmp_path / "profiles.parquet", tmp_path / "codebook.parquet")


def test_a_moved_structure_keeps_its_profile(example_profiles, trace):
    moved = Rotation.from_rotvec([1, 2, 3]).apply(trace) + 50
    counts = profile_structures({"a": trace, "b": moved}, example_profiles.codebook).counts.values
    assert np.abs(counts[0] - counts[1]).sum() <= 2


@pytest.mark.parametrize("count", [1, 2, 3])
def test_tiny_sets_work(example_structures, count):
    profiles = profile_structures(example_structures.take(range(count)), settings=SMALL)
    assert len(similar_structures(profiles)) == count * (count - 1)
    assert map_structures(profiles)[list(AXES)].any().tolist() == [True, count > 1, count > 2]


@pytest.mark.parametrize("method", ["clara", "pam"])
def test_few_windows_give_few_patterns(trace, method):
    settings = CodebookSettings(method=method, windows=1000)
    profiles = profile_structures({"a": trace[:11], "copy": trace[:11]}, settings=settings)
    assert profiles.counts.values.tolist() == [[1, 1, 1]] * 2


def test_no_window_crosses_a_break_and_short_chains_are_listed(example_profiles, trace):
    def without(*residues):
        return np.delete(trace, [r + k for r in residues for k in range(3)], axis=0)

    chains = {"broken": without(20), "shattered": without(*range(8, 57, 10)), "short": trace[:9]}
    profiles = profile_structures(chains, example_profiles.codebook)
    corners = (20 - 9) + (37 - 9)
    assert profiles.ids == ["broken"]
    assert profiles.counts.values.sum() == corners * (corners + 1) // 2
    assert sorted(profiles.skipped["id"].to_pylist()) == ["shattered", "short"]
    with pytest.raises(InputError, match="no usable protein chain"):
        profile_structures({"shattered": chains["shattered"]})


def test_whatever_takes_profiles_takes_structures_or_a_table(example_folder, tmp_path):
    files = sorted(example_folder.glob("files/*"))[:3]
    profiles = foldlex.profile_structures(files)
    profiles.write(table := tmp_path / "profiles.parquet")
    assert foldlex.map_structures(files).equals(foldlex.map_structures(profiles))
    assert foldlex.similar_structures(str(table)).equals(foldlex.similar_structures(profiles))
    assert foldlex.cluster_profiles(table).table.equals(foldlex.cluster_profiles(profiles).table)
    first = foldlex.similarity_matrix(files[0], profiles)
    assert first.equals(foldlex.similarity_matrix(profiles)[:1])
    with pytest.raises(foldlex.InputError, match="axes are in the codebook"):
        foldlex.map_structures(table)
