import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from foldlex import (
    InputError,
    compare_structures,
    evaluate_hits,
    read_structures,
    search_structures,
)


def permuted(chain, cut):
    """A moved copy that starts at residue `cut`."""
    ca = Rotation.random(rng=cut).apply(np.roll(chain.ca, -cut, axis=0)) + 20
    return chain._replace(ca=ca, letters=np.roll(chain.letters, -cut))


def segments(text):
    return [tuple(map(int, segment.split(".."))) for segment in text.split(",")]


@settings(max_examples=12)
@given(cut=st.integers(25, 105), trimmed=st.sampled_from([0, 3]))
def test_a_permuted_copy_is_aligned_in_both_parts_either_way_round(chain, as_frame, cut, trimmed):
    one = chain("1hel_A")
    other = permuted(one, cut)
    other = other._replace(ca=other.ca[trimmed:], letters=other.letters[trimmed:])
    hits = search_structures(as_frame(a=one, b=other), measures=True, alignment=True).hits
    assert hits.permuted.tolist() == (hits["query"] != hits.target).tolist()
    assert hits.qtm_permuted.isna().tolist() == (~hits.permuted).tolist()
    forward, backward = hits[hits.permuted].itertuples()
    assert (forward.score, forward.aligned) == (backward.score, backward.aligned)
    assert segments(forward.qrange) == segments(backward.trange)[::-1]
    length = 129 - trimmed
    assert segments(forward.qrange) == [(1, cut), (cut + trimmed + 1, 129)]
    assert segments(forward.trange) == [(length - cut + 1, length), (1, length - cut)]
    assert (forward.tstart, forward.tend, forward.tcov, forward.identity) == (1, length, 1, 1)
    assert forward.qaln == one.letters.tobytes().decode()
    assert forward.taln == forward.qaln[:cut] + "-" * trimmed + forward.qaln[cut + trimmed :]
    assert forward.ttm_permuted == pytest.approx(1, abs=1e-3)
    assert forward.qtm == pytest.approx(max(cut, length - cut) / 129, abs=0.03)


def test_a_permuted_relative_is_explained_and_superposed(chain, as_frame, tmp_path):
    a, b = as_frame(a=chain("1a0j_A")), chain("1ae5_A")
    plain, found = (compare_structures(a, as_frame(b=each)) for each in (b, permuted(b, 110)))
    assert found.hit["permuted"] and not plain.hit["permuted"]
    assert found.hit["qtm_permuted"] == pytest.approx(plain.hit["qtm"], abs=0.01)
    assert "circular permutations" in str(found) and "The second part" in str(found)

    second = tmp_path / "both+permuted.pdb"
    second.write_text("my notes")
    with pytest.raises(InputError, match="would be replaced"):
        found.write_superposed(tmp_path / "both.pdb")
    second.unlink()
    for _ in range(2):
        found.write_superposed(tmp_path / "both.pdb")
    first, moved = (ca.reshape(-1, 3) for ca in read_structures(second).to_frame().ca)
    assert np.median(np.linalg.norm(first[:, None] - moved, axis=2).min(axis=1)) < 1


def test_neighbours_lift_no_permutation_above_the_querys_own_kind(chain, as_frame, library):
    family = [id_ for id_ in library.structures.ids if id_.endswith("_nterm")]
    targets = as_frame(**{id_: permuted(chain(id_), 40) for id_ in family}, own=chain(family[0]))
    hits = search_structures(as_frame(q=chain(family[0])), targets).hits
    assert hits.target[0] == "own" and hits.permuted.sum() > 3
    assert (hits.score + hits.neighbours)[hits.permuted].max() < hits.score[0]


def test_relatives_in_chain_order_are_not_marked(all_hits):
    assert not all_hits.permuted[all_hits.evalue < 1e-3].any()


@pytest.mark.parametrize("rows", [1, 2000], ids=["by row", "at once"])
@pytest.mark.parametrize("suffix", [".tsv", ".parquet"])
def test_evaluate_leaves_out_permuted_hits(tmp_path, rows, suffix):
    labels = {"a": "x", "b": "x", "c": "y"}
    hits = pd.DataFrame(
        [("a", "c", 0.9, True), ("a", "b", 0.5, False), ("b", "a", 0.5, False)] * rows,
        columns=["query", "target", "score", "permuted"],
    )
    path = tmp_path / f"hits{suffix}"
    hits.to_parquet(path) if suffix == ".parquet" else hits.to_csv(path, sep="\t", index=False)
    assert evaluate_hits(path, labels).top1 == evaluate_hits(hits, labels).top1 == 1
    assert evaluate_hits(hits.drop(columns="permuted"), labels).top1 == 0.5
