"""Searching, comparing and clustering whole complexes, which are made of the example's chains."""

import gemmi
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from foldlex import (
    InputError,
    build_index,
    cluster_structures,
    compare_structures,
    read_structures,
    search_structures,
)
from foldlex.cli import cli
from foldlex.search.complexes.collection import as_both_sides
from structures.samples import atom


@pytest.fixture(scope="module")
def part(example_structures):
    """An example chain's sequence and coordinates. Those of one entry share its frame."""
    frame = example_structures.to_frame().set_index("id")
    return lambda id_: (frame.sequence[id_], frame.ca[id_].reshape(-1, 3))


@pytest.fixture(scope="module")
def binders(part):
    """Haemoglobin's β chain on its α chain: as it is, nudged, turned on the spot, and elsewhere."""
    alpha, (sequence, ca) = part("2hhb_A"), part("2hhb_B")
    centre, own = alpha[1].mean(axis=0), ca.mean(axis=0)
    about_the_axis = Rotation.from_rotvec(np.pi * (own - centre) / np.linalg.norm(own - centre))
    poses = {
        "native": ca,
        "nudged": ca + 0.3,
        "turned": about_the_axis.apply(ca - own) + own,
        "elsewhere": ca + 2 * (centre - own),
    }
    return {name: {"A": alpha, "B": (sequence, pose)} for name, pose in poses.items()}


def frame_of(**complexes):
    rows = [
        (f"{name}_{chain}", name, chain, sequence, ca)
        for name, chains in complexes.items()
        for chain, (sequence, ca) in chains.items()
    ]
    return pd.DataFrame(rows, columns=["id", "structure", "chain", "sequence", "ca"])


def compared(a, b):
    return compare_structures(frame_of(a=a), frame_of(b=b), complexes=True, threads=1).hit


def moved(chains, seed, names=None):
    """The complex somewhere else, with its chains under other names."""
    turn = Rotation.random(rng=seed)
    placed = [(sequence, turn.apply(ca) + 40) for sequence, ca in chains.values()]
    return dict(zip(names or chains, placed, strict=True))


def ring(chain, count, radius):
    sequence, ca = chain
    placed = ca - ca.mean(axis=0) + [radius, 0, 0]
    turns = (Rotation.from_euler("z", 2 * np.pi * n / count) for n in range(count))
    return {f"c{n:02}": (sequence, turn.apply(placed)) for n, turn in enumerate(turns)}


def mapping_of(hit):
    return dict(pair.split(":") for pair in hit["mapping"].split(","))


def write_pdb(path, chains):
    lines = [
        atom(xyz, number, gemmi.expand_one_letter(letter, gemmi.ResidueKind.AA), name)
        for name, chain in chains.items()
        for number, (letter, xyz) in enumerate(zip(*chain, strict=True), 1)
    ]
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(lines))
    return path


def foldlex(*words):
    result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@settings(max_examples=5)
@given(st.permutations("XYZ"), st.integers(0, 1000))
def test_the_mapping_is_found_whatever_the_chains_are_called(part, names, seed):
    trimer = {chain: part(f"1cs4_{chain}") for chain in "ABC"}  # A and B are homologues.
    hit = compared(trimer, moved(trimer, seed, names))
    assert mapping_of(hit) == dict(zip("ABC", names, strict=True))
    assert [hit[name] for name in ("qtm", "ttm", "interface", "identity")] == pytest.approx([1] * 4)


def test_a_ribosomes_proteins_are_mapped_despite_noise_and_missing_chains(part, example_structures):
    whole = {id_[5:]: part(id_) for id_ in example_structures.ids if id_.startswith("6zu5")}
    rng = np.random.default_rng(0)
    kept = rng.permutation(list(whole))[:12].tolist()
    noisy = {name: (whole[name][0], rng.normal(whole[name][1], 0.3)) for name in kept}
    hit = compared(moved(noisy, 1, [f"n{n}" for n in range(len(kept))]), whole)
    assert mapping_of(hit) == {f"n{n}": name for n, name in enumerate(kept)}
    assert hit["qtm"] > 0.99 and hit["ttm"] == pytest.approx(hit["qlen"] / hit["tlen"], abs=0.01)


def test_a_ring_of_sixty_is_mapped_in_its_order(part):
    chains = ring(part("1ubi_A"), 60, 230)
    names = np.random.default_rng(0).permutation(list(chains)).tolist()
    hit = compared(chains, moved(chains, 2, names))
    places = [names.index(mapping_of(hit)[name]) for name in chains]
    assert set(np.diff(places) % 60) == {1} and hit["qtm"] == pytest.approx(1)


def test_a_long_filament_is_mapped_in_register(part):
    subunits = enumerate(ring(part("1ubi_A"), 7, 15)[f"c{3 * n % 7:02}"] for n in range(70))
    chains = {f"c{n:02}": (sequence, np.add(ca, [0, 0, 10 * n])) for n, (sequence, ca) in subunits}
    names = np.random.default_rng(0).permutation(list(chains)).tolist()
    hit = compared(chains, moved(chains, 2, names))
    assert mapping_of(hit) == dict(zip(chains, names, strict=True))


def test_a_part_matches_its_whole_and_both_directions_agree(part):
    whole = ring(part("1ubi_A"), 6, 24)
    piece = moved({name: whole[name] for name in ("c02", "c03")}, 3)
    hit, back = compared(piece, whole), compared(whole, piece)
    assert (hit["qtm"], hit["ttm"], hit["interface"]) == pytest.approx((1, 1 / 3, 1), abs=1e-3)
    assert (hit["qtm"], hit["ttm"], hit["rmsd"]) == (back["ttm"], back["qtm"], back["rmsd"])
    assert mapping_of(back) == {to: of for of, to in mapping_of(hit).items()}


def test_the_tm_score_is_that_of_the_written_superposition(binders):
    first, second = binders["native"], moved(binders["turned"], 4)
    hit = compared(first, second)
    length, rotation = hit["qlen"], np.reshape(hit["rotation"], (3, 3))
    d0, cutoff, total = 1.24 * np.cbrt(length - 15) - 1.8, 1.5 * length**0.3 + 3.5, 0
    for one, other in mapping_of(hit).items():
        distances = cdist(first[one][1], second[other][1] @ rotation.T + hit["translation"])
        best = np.zeros(distances.shape[1] + 1)
        for row in (distances <= cutoff) / (1 + (distances / d0) ** 2):
            best[1:] = np.maximum.accumulate(np.maximum(best[1:], best[:-1] + row))
        total += best[-1]
    assert 0.5 < hit["qtm"] < 0.9 and hit["qtm"] == pytest.approx(total / length, abs=0.01)


def test_the_interface_tells_poses_apart(binders):
    hits = search_structures(frame_of(**binders), complexes=True, min_tm=0.4, threads=1).hits
    found = hits[hits["query"] == "native"].set_index("target").interface
    assert found.index[0] == "native" and found["nudged"] > 0.9
    assert found["turned"] < 0.2 and found["elsewhere"] < 0.05
    members = cluster_structures(frame_of(**binders), complexes=True, min_tm=0.4, threads=1).members
    groups = sorted(members.groupby("cluster").id.agg(sorted))
    assert groups == [["elsewhere"], ["native", "nudged"], ["turned"]]


def test_a_peptide_too_short_to_encode_has_a_pose_on_a_receptor_of_two_chains(binders):
    receptor = binders["native"]
    sequence, ca = receptor["A"]

    def with_peptide(start):
        outward = (stretch := ca[start : start + 8]).mean(axis=0) - ca.mean(axis=0)
        return receptor | {"P": (sequence[:8], stretch + 7 * outward / np.linalg.norm(outward))}

    same, other = (compared(with_peptide(5), moved(with_peptide(n), 5)) for n in (5, 80))
    assert same["weakest_interface"] == 1 and other["qchains"] == 3
    assert other["qtm"] > 0.95 and other["interface"] > 0.5 and other["weakest_interface"] < 0.1


def test_masked_residues_count_only_in_the_plain_tm_score(part):
    (sequence, ca), other = part("2hhb_A"), part("2hhb_B")
    frames = []
    for name, direction in (("a", [3.8, 0, 0]), ("b", [0, -3.8, 0])):
        tailed = sequence + "G" * 100, np.r_[ca, ca[-1] + np.outer(np.arange(1, 101), direction)]
        plddt = [np.r_[np.full(len(ca), 90), np.full(100, 20)], np.full(len(other[1]), 90)]
        frames.append(frame_of(**{name: {"A": tailed, "B": other}}).assign(plddt=plddt))
    hit = compare_structures(*frames, complexes=True, threads=1).hit
    assert hit["qtm"] < 0.8 and (hit["qtm_confident"], hit["interface"]) == pytest.approx((1, 1))


def test_the_commands(binders, part, tmp_path):
    others = {"ring": ring(part("1ubi_A"), 3, 14), "single": {"A": part("1hel_A")}}
    for seed, (name, chains) in enumerate((binders | others).items()):
        write_pdb(tmp_path / "in" / f"{name}.pdb", moved(chains, seed, "ABC"[: len(chains)]))
    folder, pair = tmp_path / "in", [tmp_path / "in/native.pdb", tmp_path / "in/nudged.pdb"]
    assert "--complexes" in foldlex("compare", *pair)
    assert "--complexes" not in foldlex("compare", pair[0], folder / "single.pdb")
    assert "the same way" in foldlex(
        "compare", *pair, "--complexes", "--superposed", tmp_path / "s.pdb"
    )
    ca = read_structures(tmp_path / "s.pdb").to_frame().ca
    assert len(ca) == 4 and max(np.abs(ca[0] - ca[2]).max(), np.abs(ca[1] - ca[3]).max()) < 0.5

    foldlex("search", folder, "--complexes", "--max-hits=2", "-o", tmp_path / "hits.tsv")
    hits = pd.read_csv(tmp_path / "hits.tsv", sep="\t").set_index(["query", "target"])
    assert hits.loc["native"].index.tolist() == ["native", "nudged"]
    assert hits.qtm["native", "nudged"] == pytest.approx(
        compare_structures(*pair, complexes=True).hit["qtm"]
    )
    unmatched = pd.read_csv(tmp_path / "hits.unmatched.tsv", sep="\t")
    assert unmatched["query"].tolist() == ["ring", "single"]

    index = build_index(folder, tmp_path / "index", threads=1)
    found = search_structures(
        pair[0], index, complexes=True, max_hits=2, superposed=tmp_path / "sup"
    )
    assert found.hits.qtm.tolist() == pytest.approx(hits.qtm["native"].tolist())
    assert [path.name for path in (tmp_path / "sup").glob("*.pdb")] == ["native+nudged.pdb"]
    search_structures(pair[1], index, complexes=True, max_hits=2, superposed=tmp_path / "sup")
    assert [path.name for path in (tmp_path / "sup").glob("*.pdb")] == ["nudged+native.pdb"]
    one, other = as_both_sides(folder, f"{folder}/../{folder.name}", None, 1)
    assert one is other

    foldlex("cluster", folder, "--complexes", "-o", tmp_path / "clusters.tsv")
    assert pd.read_csv(tmp_path / "clusters.tsv", sep="\t").cluster.nunique() == 5


def test_unlike_complexes_are_listed_only_on_request(binders, part):
    other = frame_of(ring=ring(part("1ubi_A"), 3, 14))
    found = search_structures(other, frame_of(**binders), complexes=True, threads=1)
    assert found.hits.empty and "qtm" in found.hits and found.unmatched.cause.tolist() == ["no hit"]
    every = search_structures(other, frame_of(**binders), complexes=True, exhaustive=True, min_tm=0)
    assert len(every.hits) == len(binders) and every.hits.qtm.max() < 0.4


def test_what_makes_no_sense_is_refused(binders):
    frame = frame_of(**binders)
    cases = {
        "add --complexes": lambda: search_structures(frame, min_tm=0.7),
        "no interface": lambda: cluster_structures(frame, min_interface=0.7),
        "single chains": lambda: search_structures(frame, complexes=True, alignment=True),
        "leave it out": lambda: cluster_structures(frame, complexes=True, method="addi-s"),
        "4 structures": lambda: compare_structures(frame, frame, complexes=True),
        "whole chains": lambda: search_structures(frame.assign(cut_from="x"), complexes=True),
    }
    for message, call in cases.items():
        with pytest.raises(InputError, match=message):
            call()
