import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.spatial.transform import Rotation

from foldlex import InputError, compare_structures, read_structures, search_structures


@pytest.fixture(scope="module")
def traces(library):
    return {row.id: row.ca.reshape(-1, 3) for row in library.structures.to_frame().itertuples()}


@pytest.fixture(scope="module")
def detailed(library):
    """Close and distant hits, each with its aligned Cα atoms."""
    queries = library.take(np.arange(0, len(library), 9))
    hits = search_structures(queries, library, max_hits=4, measures=True, alignment=True).hits
    chains = library.structures.to_frame().set_index("id")
    found = []
    for hit in hits.itertuples():
        places = []
        for id_, text, other in ((hit.query, hit.qaln, hit.taln), (hit.target, hit.taln, hit.qaln)):
            start = chains.sequence[id_].index(text.replace("-", ""))
            paired = [b != "-" for a, b in zip(text, other, strict=True) if a != "-"]
            places.append(chains.ca[id_].reshape(-1, 3)[start + np.flatnonzero(paired)])
        found.append((hit, *places))
    return found


def best_tm_in_place(query, target, length):
    """The TM-score of the best alignment in chain order, without moving either trace."""
    best = np.zeros(len(target) + 1)
    for row in 1 / (1 + (cdist(query, target) / (1.24 * np.cbrt(length - 15) - 1.8)) ** 2):
        best[1:] = np.maximum.accumulate(np.maximum(best[1:], best[:-1] + row))
    return best[-1] / length


def test_identity_and_lddt_follow_from_the_alignment(detailed):
    for hit, query, target in detailed:
        assert len(query) == len(target) == hit.aligned
        pairs = [(a, b) for a, b in zip(hit.qaln, hit.taln, strict=True) if not {a, b} & {"-", "X"}]
        assert hit.identity == pytest.approx(np.mean([a == b for a, b in pairs]))
        change = abs(pdist(query) - pdist(target))[pdist(query) < 15]
        assert hit.lddt == pytest.approx((change[:, None] < [0.5, 1, 2, 4]).mean(), abs=2e-3)


def test_tm_scores_follow_from_the_superposition(detailed, traces):
    assert min(hit.qtm for hit, *_ in detailed) < 0.4
    for hit, *_ in detailed:
        moved = traces[hit.target] @ hit.rotation.reshape(3, 3).T + hit.translation
        for tm, length in ((hit.qtm, hit.qlen), (hit.ttm, hit.tlen)):
            # Like TM-align, foldlex leaves out the pairs that lie far apart.
            assert -1e-3 < best_tm_in_place(traces[hit.query], moved, length) - tm < 0.03


@pytest.mark.skipif(not shutil.which("TMalign"), reason="needs TMalign, from Debian's tm-align")
def test_measures_are_those_of_tm_align(detailed, traces, tmp_path):
    alike = [hit for hit, *_ in detailed if 0.5 < max(hit.qtm, hit.ttm) < 0.99][::2]
    assert len(alike) > 10
    for hit in alike:
        for name, id_ in (("q", hit.query), ("t", hit.target)):
            lines = [
                f"ATOM  {n:5d}  CA  ALA A{n:4d}    {x:8.3f}{y:8.3f}{z:8.3f}\n"
                for n, (x, y, z) in enumerate(traces[id_], 1)
            ]
            (tmp_path / f"{name}.pdb").write_text("".join(lines))
        command = ["TMalign", "q.pdb", "t.pdb"]
        said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
        theirs = [float(x) for x in re.findall(r"TM-score= *([\d.]+) \(if normalized", said)]
        assert [hit.qtm, hit.ttm] == pytest.approx(theirs, abs=0.03)
        if hit.qtm > 0.7:
            aligned, rmsd = re.search(r"length= *(\d+), RMSD= *([\d.]+),", said).groups()
            assert hit.tm_aligned == pytest.approx(int(aligned), rel=0.05)
            assert hit.rmsd == pytest.approx(float(rmsd), abs=0.3)


def test_masked_residues_count_in_the_tm_score_but_not_in_the_confident_one(chain, as_frame):
    one = chain("2hhb_A")
    plddt = [np.repeat([90.0, 20.0], [100, 41])]
    model = as_frame(a=one).assign(plddt=plddt)
    swung = one._replace(ca=one.ca + np.repeat([0, 60], [100, 41])[:, None])
    comparison = compare_structures(model, model)
    assert repr(comparison).endswith(": Very likely the same superfamily>")
    itself = comparison.hit
    assert [itself[name] for name in ("qtm", "ttm", "qtm_confident")] == pytest.approx([1, 1, 1])
    other = compare_structures(model, as_frame(b=swung).assign(plddt=plddt))
    assert other.hit["qtm"] == pytest.approx(100 / 141, abs=0.01)
    assert other.hit["ttm_confident"] == pytest.approx(1)
    assert "confident only  1.000" in str(other)


def test_each_copy_of_a_repeat_has_its_own_superposition(chain, joined, as_frame):
    twice, _ = joined("1ubi_A", "2hhb_A", "1ubi_A")
    found = compare_structures(as_frame(a=chain("1ubi_A")), as_frame(b=twice))
    (repeat,) = found.repeats
    assert repeat["qtm"] > 0.9 and repeat["ttm"] == pytest.approx(76 / 293, abs=0.02)
    own = twice.ca[repeat["tstart"] - 1 : repeat["tend"]]
    moved = own @ np.reshape(repeat["rotation"], (3, 3)).T + repeat["translation"]
    assert cdist(moved, chain("1ubi_A").ca).min(axis=1).mean() < 0.5


def test_superposed_files_hold_both_chains_and_stay_in_their_folder(chain, as_frame, tmp_path):
    one = chain("1ubi_A")
    targets = as_frame(**{"../-x y": one._replace(ca=Rotation.random(rng=0).apply(one.ca) + 30)})
    search_structures(as_frame(q=one), targets, superposed=tmp_path / "out")
    (path,) = tmp_path.rglob("*.pdb")
    assert path == tmp_path / "out" / "q+%2E.%2F-x%20y.pdb"
    with pytest.raises(InputError, match="no structure files"):
        read_structures(tmp_path)
    both = read_structures(path).to_frame()
    assert both.chain.tolist() == ["A", "B"]
    assert set(both.sequence) == {one.letters.tobytes().decode()}
    np.testing.assert_allclose(np.stack(both.ca), [one.ca.ravel()] * 2, atol=0.01)


def test_compare_agrees_with_search(chain, as_frame, all_hits):
    several = as_frame(other=chain("1ubi_A"), b=chain("2hhb_B"))
    comparison = compare_structures(as_frame(a=chain("2hhb_A")), several)
    searched = all_hits.set_index(["query", "target"]).score["2hhb_A", "2hhb_B"]
    assert (comparison.hit["target"], comparison.hit["score"]) == ("b", searched)
    assert "Very likely the same superfamily, the best of 2 pairs of chains" in str(comparison)


def test_compare_aligns_what_a_search_would_not(chain, as_frame):
    a, b = as_frame(a=chain("2hhb_A")), as_frame(b=chain("1a0q_L_constant"))
    assert search_structures(a, b).hits.empty
    comparison = compare_structures(a, b)
    assert comparison.hit["qtm"] < 0.4
    assert "Probably different folds" in str(comparison)
