import gzip

import numpy as np
import pandas as pd
import pytest

from foldlex import Index, InputError, Structures, evaluate_hits, read_structures, search_structures
from foldlex.align.homology import compare_sequences
from foldlex.train.augmentation import extended

MODES = ("align", "profile")


def by_pair(hits):
    return hits.set_index(["query", "target"]).sort_index()


def mostly_the_same(start, end, expected):
    shared = min(end, expected[1]) - max(start, expected[0])
    return shared > 0.75 * max(end - start, expected[1] - expected[0])


@pytest.mark.parametrize(("mode", "least"), [("align", 0.9), ("profile", 0.85)])
def test_the_best_hit_is_of_the_same_superfamily(library, example_folder, mode, least):
    hits = search_structures(library, mode=mode).hits
    assert evaluate_hits(hits, example_folder / "labels.tsv").top1 >= least


@pytest.mark.parametrize("mode", MODES)
def test_scores_are_symmetric_bounded_and_highest_for_self(library, example_structures, mode):
    # Given twice, the two sides are not known to be the same, so nothing is mirrored.
    some = np.arange(0, len(library), 3)
    library, again = library.take(some), example_structures.take(some)
    hits = search_structures(library, again, mode=mode, evalue=np.inf).hits
    assert len(hits) == len(some) ** 2
    scores = hits.pivot(index="query", columns="target", values="score")
    assert scores.equals(scores.T.rename_axis(index="query", columns="target"))
    assert hits.score.between(0, 1).all()
    assert (scores.max(axis=1) == np.diag(scores)).all()
    pd.testing.assert_frame_equal(hits, search_structures(library, mode=mode, evalue=np.inf).hits)


def test_the_profile_mode_aligns_nothing(library, monkeypatch):
    monkeypatch.delattr("foldlex.search.hits.permute")
    hits = search_structures(library, mode="profile").hits
    assert hits.aligned.isna().all() and not hits.permuted.any()


def test_hits_are_sorted_and_their_statistics_follow_the_evidence(all_hits):
    assert not all_hits.duplicated(["query", "target"]).any()
    assert all_hits.evalue.max() <= 10
    assert (all_hits.p_superfamily <= all_hits.p_fold).all()
    for query, hits in all_hits.groupby("query"):
        assert hits.target.iloc[0] == query
        assert (hits.score + hits.neighbours).is_monotonic_decreasing
        assert hits.evalue.is_monotonic_increasing
        assert hits.p_fold.is_monotonic_decreasing
    own = all_hits[all_hits["query"] == all_hits.target]
    assert (own[["qcov", "tcov", "identity", "p_superfamily"]] == 1).all(axis=None)


def test_a_score_does_not_depend_on_the_run(all_hits, example_structures, monkeypatch):
    some = example_structures.take(np.arange(len(example_structures))[::-3])
    hits, everything = by_pair(search_structures(some, threads=2).hits), by_pair(all_hits)
    both = hits.index.intersection(everything.index)
    assert len(both) > 2 * len(some)
    own = hits.columns.drop(["evalue", "p_superfamily", "p_fold", "neighbours"])
    pd.testing.assert_frame_equal(hits.loc[both, own], everything.loc[both, own])


def test_the_limits_on_hits_only_cut_the_table(library, all_hits):
    few = search_structures(library, max_hits=3).hits
    pd.testing.assert_frame_equal(few, all_hits.groupby("query").head(3).reset_index(drop=True))
    for evalue in (0.01, 3):
        wanted = (all_hits.evalue <= evalue) | (all_hits["query"] == all_hits.target)
        found = search_structures(library, evalue=evalue).hits
        pd.testing.assert_frame_equal(found, all_hits[wanted].reset_index(drop=True))


def test_a_wider_search_finds_more_and_moves_nothing(library):
    some = library.take(np.arange(0, len(library), 12))
    usual = search_structures(some, library).hits
    counts = [len(usual)]
    for options in ({"exhaustive": True}, {"evalue": 20}, {"evalue": np.inf}):
        wider = search_structures(some, library, **options).hits
        pd.testing.assert_frame_equal(usual[["query", "target"]].merge(wider), usual)
        counts.append(len(wider))
    assert counts == sorted(set(counts)) and counts[-1] == len(some) * len(library)


def test_an_evalue_grows_as_the_database_does(library, example_structures):
    frame = example_structures.to_frame()[["id", "sequence", "ca"]]
    twice = pd.concat([frame, frame.assign(id=frame.id + "+")])
    doubled = Index.encode(Structures.from_frame(twice), library.model, 1, reuse=library)
    one, two = (
        search_structures(library.take([0]), targets, evalue=50, neighbours=False).hits
        for targets in (library, doubled)
    )
    both = one.merge(two, on="target")
    assert both.evalue_y.max() > 20
    np.testing.assert_allclose(both.evalue_y, 2 * both.evalue_x)


def test_a_short_chain_is_found_by_its_sequence(chain, as_frame, library):
    finger, other = chain("1zaa_finger1"), chain("1ejg_A")
    misfolded = other.take(slice(len(finger.ca)))._replace(letters=finger.letters.copy())
    misfolded.letters[[0, 1, 2, 7, 12, 19, 27]] = ord("A")
    hits = search_structures(as_frame(q=misfolded), as_frame(finger=finger)).hits
    assert hits.evalue.item() < 1e-5 and hits.p_superfamily.item() > 0.9


@pytest.mark.parametrize("shared", ["MGSSHHHHHHSSGLVPRGSH", "EEKKEEKKEKEEKKKEEKEK" * 2])
def test_a_tag_or_a_biased_sequence_is_no_evidence(chain, as_frame, shared):
    def with_start(id_, rest):
        one = chain(id_).take(slice(60))
        letters = shared.encode() + (rest or one.letters.tobytes())
        return one._replace(letters=np.frombuffer(letters[:60], np.uint8))

    is_biased = len(shared) > 20
    a = with_start("2hhb_A", b"EK" * 10 if is_biased else None)
    b = with_start("1a0q_L_constant", b"KE" * 10 if is_biased else None)
    hits = search_structures(as_frame(a=a), as_frame(b=b), evalue=np.inf).hits
    assert hits.p_fold.item() < 0.5


def test_no_cap_hides_relatives(chain):
    rng, ca = np.random.default_rng(0), chain("1zaa_finger1").ca
    relatives = {f"r{k}": ca + rng.normal(0, 0.2, ca.shape) for k in range(2000)}
    copies = {f"c{k}": ca for k in range(5)}
    hits = search_structures({"q": ca}, relatives | copies).hits
    assert set(hits.target) == {*relatives, *copies}
    assert set(hits.target[:5]) == set(copies)


def test_a_query_without_a_hit_is_reported(chain, as_frame):
    queries = as_frame(
        globin=chain("2hhb_A"), trypsin=chain("1a0j_A"), tiny=chain("1ubi_A").take(slice(5))
    )
    result = search_structures(queries, as_frame(other=chain("2hhb_B")), evalue=1e-3)
    assert result.hits["query"].tolist() == ["globin"]
    assert result.unmatched.to_numpy().tolist() == [["trypsin", "no hit"], ["tiny", "too short"]]
    assert set(search_structures(queries, evalue=1e-3).unmatched.cause) == {
        "only itself",
        "too short",
    }


def test_a_query_is_not_its_namesake(chain, as_frame):
    targets = as_frame(x=chain("2hhb_B"), y=chain("2hhb_A"))
    assert search_structures(as_frame(x=chain("2hhb_A")), targets).hits.target.tolist() == [
        "y",
        "x",
    ]


@pytest.mark.parametrize("mode", MODES)
def test_a_domain_in_a_long_chain_is_found_both_ways(joined, chain, as_frame, mode):
    whole, ranges = joined("1a0j_A", "1hel_A", "2hhb_A", "1cms_A", "1ldn_A")
    long, domain = as_frame(long=whole), as_frame(domain=chain("2hhb_B"))
    (one,) = search_structures(domain, long, mode=mode).hits.itertuples()
    (other,) = search_structures(long, domain, mode=mode).hits.itertuples()
    assert one.score == other.score
    assert one.p_fold > 0.9
    assert mostly_the_same(one.tstart, one.tend, ranges[2])
    assert (other.qstart, other.qend) == (one.tstart, one.tend)


@pytest.mark.parametrize(("unit", "relative"), [("1ubi_A", "1ubi_A"), ("2hhb_A", "2hhb_B")])
def test_each_copy_of_a_repeat_is_found(joined, chain, as_frame, unit, relative):
    whole, ranges = joined(unit, unit, "1hel_A", unit)
    long, domain = as_frame(long=whole), as_frame(domain=chain(relative))
    for sides, start, end in (
        ((domain, long), "tstart", "tend"),
        ((long, domain), "qstart", "qend"),
    ):
        result = search_structures(*sides)
        assert (len(result.hits), len(result.repeats)) == (1, 2)
        assert result.hits.score[0] >= result.repeats.score.max()
        copies = pd.concat([result.hits, result.repeats]).sort_values(start)
        assert all(map(mostly_the_same, copies[start], copies[end], np.delete(ranges, 2, axis=0)))


@pytest.mark.parametrize("mode", MODES)
def test_a_mirror_image_is_no_match(library, example_structures, mode):
    mirrored = example_structures.to_frame().assign(ca=lambda frame: [-ca for ca in frame.ca])
    hits = search_structures(mirrored, library, mode=mode).hits
    assert not (hits["query"] == hits.target).any()


def test_damage_leaves_the_best_hit(chain, as_frame, library):
    rng, whole = np.random.default_rng(0), chain("2hhb_A")
    tail = chain("1hel_A").take(slice(100)).unfolded(rng)
    queries = as_frame(
        noisy=whole._replace(ca=whole.ca + rng.normal(0, 0.5, whole.ca.shape)),
        gap=whole.take(np.r_[:60, 70 : len(whole.ca)]),
        tail=extended(whole, tail, rng, tries=30),
        glycine=whole._replace(letters=np.full_like(whole.letters, ord("G"))),
    )
    hits = search_structures(queries, library, max_hits=2).hits
    assert hits.target.tolist() == ["2hhb_A", "2hhb_B"] * 4
    assert hits.p_fold.min() > 0.9
    assert hits.identity.isna().tolist() == [False] * 6 + [True] * 2


def test_a_low_confidence_tail_changes_nothing(chain, as_frame, library):
    rng, core = np.random.default_rng(0), chain("1ubi_A")
    tail = chain("1hel_A").take(slice(100)).unfolded(rng)
    model = as_frame(q=extended(tail, core, rng)).assign(plddt=[np.r_[[30.0] * 100, [90.0] * 76]])
    hits, plain = (
        search_structures(q, library, max_hits=3).hits for q in (model, as_frame(q=core))
    )
    assert hits.target[0] == "1ubi_A"
    assert hits.score[0] == pytest.approx(plain.score[0], abs=1e-3)
    assert hits.loc[0, ["qstart", "qend", "qlen", "qcov"]].tolist() == [101, 176, 176, 1]


def test_ranges_are_in_the_numbers_of_the_file(example_folder):
    thrombin = read_structures(example_folder / "files" / "1abi_H.pdb.gz").to_frame()
    row = thrombin.iloc[0]
    start = len(row.insertion_codes) - len(row.insertion_codes.lstrip())
    part = pd.DataFrame(
        {"id": "part", "sequence": row.sequence[start:], "ca": [row.ca[3 * start :]]}
    )
    (hit,) = search_structures(part, thrombin).hits.itertuples()
    first, last = row.residue_numbers[[start, -1]]
    assert (hit.qstart, hit.tstart, hit.tend) == (1, first, last)
    assert hit.trange == f"{first}{row.insertion_codes[start]}..{last}"


@pytest.mark.parametrize(
    "wrong",
    [{"mode": "fast"}, {"evalue": -1}, {"max_hits": 0}, {"mode": "profile", "measures": True}],
)
def test_impossible_settings_are_refused(library, wrong):
    with pytest.raises(InputError):
        search_structures(library, **wrong)


def test_coordinates_must_be_one_row_a_residue(chain, library):
    ca = chain("1ubi_A").ca
    assert search_structures(ca, library).hits.target[0] == "1ubi_A"
    with pytest.raises(InputError, match=r"not \(residues, 3\)"):
        search_structures({"q": ca.T}, library)


def test_the_text_of_a_structure_is_a_query(example_folder, library):
    text = gzip.decompress((example_folder / "files" / "1ubi_A.pdb.gz").read_bytes()).decode()
    assert search_structures(text, library).hits.target[0] == "1ubi_A"


def test_a_split_domain_is_found_as_query_and_as_target(chain, as_frame):
    """A G protein's helical domain is inserted into its GTPase domain."""
    whole, other = as_frame(whole=chain("1cs4_C")), as_frame(other=chain("7cfn_A"))
    host = read_structures(whole, domains="auto").take([0])
    (as_target,) = search_structures(host, whole).hits.itertuples()
    (as_query,) = search_structures(whole, host).hits.itertuples()
    assert as_query.qrange == as_target.trange and as_query.qrange.count(",") == 1
    assert as_query.qcov == pytest.approx(host.lengths[0] / as_query.qlen, abs=0.03)
    # A relative whose insertion is missing from its model matches across both segments.
    assert search_structures(other, host).hits.qcov.item() > 0.8


def test_a_split_domain_gets_no_credit_for_the_sequence_of_its_insert(library):
    chain = library.residues(library.encoding_of[[library.structures.ids.index("1cs4_C")]])
    host, insert = [[0, 30], [150, 300]], [[30, 150], [150, 150]]
    spans = np.int16([[host, insert], [host, host]])
    pairs, blosum = np.zeros((2, 2), int), library.model.substitution
    with_insert, with_itself = compare_sequences(chain, chain, pairs, spans, blosum).score
    assert with_insert == 0 and with_itself > 4 * 180


def test_coverage_counts_each_shared_domain_but_no_second_copy(joined, chain, as_frame):
    one, swapped = joined("1hel_A", "2hhb_A")[0], joined("2hhb_B", "1dpx_A")[0]
    (hit,) = search_structures(as_frame(a=one), as_frame(b=swapped)).hits.itertuples()
    assert hit.aligned < 150 and min(hit.qcov, hit.tcov) > 0.9
    twice = as_frame(twice=joined("1hel_A", "1hel_A")[0])
    (hit,) = search_structures(as_frame(once=chain("1dpx_A")), twice).hits.itertuples()
    assert hit.qcov > 0.95 and hit.tcov == pytest.approx(0.5, abs=0.05)
