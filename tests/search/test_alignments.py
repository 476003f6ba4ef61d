import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from foldlex import InputError, compare_structures, read_structures, search_structures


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


def test_measures_follow_from_the_alignment(detailed):
    assert min(hit.qtm for hit, *_ in detailed) < 0.4
    for hit, query, target in detailed:
        assert len(query) == len(target) == hit.aligned
        pairs = [(a, b) for a, b in zip(hit.qaln, hit.taln, strict=True) if not {a, b} & {"-", "X"}]
        assert hit.identity == pytest.approx(np.mean([a == b for a, b in pairs]))
        rotation = Rotation.align_vectors(query - query.mean(0), target - target.mean(0))[0]
        gaps = rotation.apply(target - target.mean(0)) - query + query.mean(0)
        assert hit.rmsd == pytest.approx(np.sqrt(np.square(gaps).sum(1).mean()), abs=2e-3)
        change = abs(pdist(query) - pdist(target))[pdist(query) < 15]
        assert hit.lddt == pytest.approx((change[:, None] < [0.5, 1, 2, 4]).mean(), abs=2e-3)
        moved = target @ hit.rotation.reshape(3, 3).T + hit.translation
        d0 = 1.24 * np.cbrt(hit.qlen - 15) - 1.8
        tm = (1 / (1 + np.square(moved - query).sum(1) / d0**2)).sum() / hit.qlen
        assert hit.qtm == pytest.approx(tm, abs=1e-3)


@pytest.mark.skipif(not shutil.which("TMalign"), reason="needs TMalign, from Debian's tm-align")
def test_measures_are_those_of_tm_align_on_the_same_alignment(detailed, library, tmp_path):
    chains = library.structures.to_frame().set_index("id")
    for hit, *_ in detailed:
        flanks = []
        for name, id_, text in (("q", hit.query, hit.qaln), ("t", hit.target, hit.taln)):
            lines = [
                f"ATOM  {n:5d}  CA  ALA A{n:4d}    {x:8.3f}{y:8.3f}{z:8.3f}\n"
                for n, (x, y, z) in enumerate(chains.ca[id_].reshape(-1, 3), 1)
            ]
            (tmp_path / f"{name}.pdb").write_text("".join(lines))
            flanks.append(chains.sequence[id_].split(text.replace("-", ""), 1))
        (q0, q1), (t0, t1) = flanks
        one = f"{q0}{'-' * len(t0)}{hit.qaln}{q1}{'-' * len(t1)}"
        other = f"{'-' * len(q0)}{t0}{hit.taln}{'-' * len(q1)}{t1}"
        (tmp_path / "pair.fasta").write_text(re.sub("[A-Z]", "A", f">q\n{one}\n>t\n{other}\n"))
        command = ["TMalign", "q.pdb", "t.pdb", "-I", "pair.fasta"]
        said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
        theirs = [float(x) for x in re.findall(r"TM-score= *([\d.]+) \(if normalized", said)]
        # Both search for the best superposition, and ours may find a slightly better one.
        for own, other in zip((hit.qtm, hit.ttm), theirs, strict=True):
            assert -0.005 < own - other < 0.02
        assert hit.rmsd == pytest.approx(float(re.search(r"RMSD= *([\d.]+),", said)[1]), abs=0.01)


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
    assert search_structures(a, b, evalue=np.inf).hits.empty
    comparison = compare_structures(a, b)
    assert comparison.hit["qtm"] < 0.4
    assert "Probably different folds" in str(comparison)
