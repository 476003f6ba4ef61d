import copy

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.cluster.hierarchy import fclusterdata
from scipy.special import expit

from foldlex import InputError, predict_topology
from foldlex.cli import cli
from foldlex.io.tables import table_of, write_table
from foldlex.sequences.alphabet.tables import KINDS
from foldlex.sequences.fasta import Record
from foldlex.sequences.topology.decoding import pack_sequences
from foldlex.sequences.topology.grammar import HELIX, INSIDE, OUTSIDE, SIGNAL, SITES
from foldlex.sequences.topology.model import load_model
from foldlex.sequences.topology.network import chain_scores, site_scores
from foldlex.sequences.topology.training import learning
from foldlex.sequences.topology.training.calibration import Observation, calibrate
from foldlex.sequences.topology.training.gradients import traced_chain, traced_sites
from foldlex.sequences.topology.training.labelled import from_labels, read_labelled
from foldlex.sequences.topology.training.measures import Prediction, measure
from foldlex.sequences.topology.training.pieces import RULED_OUT, penalties_of, piece_of
from foldlex.sequences.topology.training.sampling import Sampler

ANCHOR = "I" * 10 + "M" * 20 + "O" * 10
SECRETED = "S" * 9 + "." * 31


def labelled(labels, name="p", **known):
    return from_labels(name, "A" * len(labels), labels)._replace(**{"cluster": name, **known})


def penalties(labels):
    return penalties_of(np.frombuffer(piece_of(labelled(labels)).labels.encode(), np.uint8))


def measured(cases):
    rows = measure(*zip(*cases, strict=True)).to_pylist()
    return {row["measure"]: row["value"] for row in rows if row["value"] is not None}


@pytest.fixture(scope="module")
def examples(repository):
    return read_labelled(repository / "resources" / "sequences" / "membrane.3line")


@pytest.fixture(scope="module")
def rare_examples(bacterial):
    """Three proteins of the rarer classes, each five times in each of two folds."""
    labels = {
        "Lpp": "L" * 20,
        "SufI": "T" * 27,
        "OmpX": "S" * 23 + "II" + ("B" * 9 + "O" * 9 + "B" * 9 + "I" * 9) * 4,
    }
    rows = [
        (f"{name}{k}", bacterial[name] + "E" * k, start.ljust(len(bacterial[name]) + k, "."), k % 2)
        for name, start in labels.items()
        for k in range(10)
    ]
    return pd.DataFrame(rows, columns=["id", "sequence", "labels", "fold"])


def test_measures_follow_their_definitions():
    cases = [
        (ANCHOR, "I" * 25 + "M" * 12 + "O" * 3),  # Overlaps by 5: right.
        (ANCHOR, "I" * 26 + "M" * 12 + "O" * 2),  # By 4: wrong.
        ("U" * 20 + ANCHOR, "I" + "M" * 15 + "O" * 14 + "M" * 20 + "I" * 10),  # Right, upside down.
        ("S" * 9 + "O" * 9, "S" * 9 + "." * 9),
        ("S" * 9 + "O" * 9, "S" * 8 + "." * 10),
        ("U" * 18, "S" * 8 + "." * 10),
    ]
    pairs = [(labelled(truth, str(k)), Prediction(guess)) for k, (truth, guess) in enumerate(cases)]
    assert measured(pairs) == pytest.approx(
        {
            "membrane_mcc": 1,
            "signal_mcc": 6 / 72**0.5,
            "signal_mcc_known_terminus": 1,
            "all_helices": 2 / 3,
            "sides": 1 / 2,
            "cleavage": 1 / 2,
            "anchors": 1 / 2,
            "anchors_as_signals": 0,
            "signal_or_anchor": 1,
        }
    )


def test_a_cluster_counts_as_one_protein():
    family = [(labelled(ANCHOR, cluster="family"), Prediction(SECRETED, p_signal=0.9))] * 9
    values = measured([*family, (labelled(ANCHOR), Prediction(ANCHOR, p_signal=0.1))])
    assert (values["anchors_as_signals"], values["p_signal_error"]) == pytest.approx((0.5, 0.5))


def test_types_of_signal_and_barrels_are_measured():
    values = measured(
        [
            (labelled(SECRETED, "a", signal_type="tat"), Prediction(SECRETED, "tat", False)),
            (labelled(SECRETED, "b", signal_type="lipoprotein"), Prediction(SECRETED, "sec", True)),
            (labelled("B" * 40, "c"), Prediction("." * 40, None, True)),
        ]
    )
    names = ("tat", "lipoprotein", "lipoprotein_site", "barrels", "false_barrels")
    assert [values[name] for name in names] == [1, 0, 1, 1, 0.5]


def test_penalties_leave_unknown_residues_and_helix_ends_free():
    rows = penalties("U" * 5 + ANCHOR)
    assert not rows[:5].any()
    assert (rows[5:15, HELIX] > RULED_OUT).tolist() == [False] * 8 + [True] * 2
    assert (rows[25] == 0).tolist() == [False, False, True, True, False]
    assert rows[33, OUTSIDE] > rows[33, INSIDE] == RULED_OUT


@pytest.mark.parametrize("turn", [1, 2, 4])
def test_the_slack_at_their_ends_does_not_join_two_helices(turn):
    rows = penalties("I" * 9 + "M" * 15 + "O" * turn + "M" * 15 + "I" * 9)
    assert (rows[24 : 24 + turn, HELIX:SIGNAL] == RULED_OUT).all(axis=1).sum() == 1


def test_a_barrel_may_have_a_hidden_signal_peptide_but_no_helix():
    rows = penalties("U" * 20 + "IIBBBBBBOOBBBBBBII")
    assert (rows[:, HELIX:SIGNAL] == RULED_OUT).all()
    assert not rows[:, :HELIX].any()
    assert not rows[:20, SIGNAL].any()


def test_parquet_takes_tmbed_letters_and_names_a_bad_row(tmp_path):
    path = tmp_path / "known.parquet"
    frame = pd.DataFrame({"id": ["a"], "sequence": ["MKLVEDR"], "labels": ["S1Hh2bU"], "fold": 3})
    frame.to_parquet(path)
    assert [protein[:4] for protein in read_labelled(path)] == [("a", "MKLVEDR", "SIMMOBU", 3)]
    frame.assign(labels="S1").to_parquet(path)
    with pytest.raises(InputError, match="'a' needs one of"):
        read_labelled(path)


@pytest.mark.parametrize(
    ("features", "known", "expected"),
    [
        ([], ["SIGNAL", "TRANSMEM"], (False, False, None)),
        ([], ["SIGNAL"], (False, None, None)),
        ([("TRANSMEM", 41, 60)], ["TRANSMEM"], (None, True, None)),
        ([("TRANSMEM", 5, 25)], ["TRANSMEM"], (None, None, None)),  # It may be a signal peptide.
        ([("SIGNAL", 1, 20)], ["SIGNAL"], (True, None, "lipoprotein")),
    ],
)
def test_a_feature_is_absent_only_if_its_type_is_known(
    tmp_path, bacterial, features, known, expected
):
    row = {"id": "a", "sequence": bacterial["Lpp"], "kingdom": "Bacteria", "features_known": known}
    row["features"] = [dict(zip(("type", "start", "end"), each, strict=True)) for each in features]
    pd.DataFrame([row]).to_parquet(tmp_path / "known.parquet")
    (protein,) = read_labelled(tmp_path / "known.parquet")
    assert (protein.has_signal, protein.has_helix, protein.signal_type) == expected


def test_homologues_share_a_fold_if_the_file_gives_none(tmp_path, proteins):
    rng, lines = np.random.default_rng(0), []
    for name in ("P04439", "P08100", "P01009"):
        for k in range(6):
            letters = np.array(list(proteins[name]))
            sequence = "".join(np.where(rng.random(len(letters)) < 0.2, "S", letters))
            lines += [f">{name}_{k}", sequence, "." * len(sequence)]
    (tmp_path / "known.3line").write_text("\n".join(lines))
    read = read_labelled(tmp_path / "known.3line")
    assert len({(protein.id[:6], protein.cluster, protein.fold) for protein in read}) == 3
    assert len({protein.cluster for protein in read}) == 3


def test_too_few_examples_are_refused(examples):
    with pytest.raises(InputError, match="0 with helices"):
        Sampler([protein for protein in examples if not protein.helices])


def test_spliced_and_mutated_lipoproteins_keep_their_cysteine(tmp_path, examples, rare_examples):
    rare_examples.to_parquet(tmp_path / "rare.parquet")
    sampler = Sampler(examples + read_labelled(tmp_path / "rare.parquet"), typed=True)
    batch = sampler.signal_batch(np.random.default_rng(0))
    assert (batch.correct.any(axis=1) == batch.present).all()
    assert batch.correct[:, SITES : 2 * SITES].any()


@pytest.mark.parametrize("role", ["chain", "signal"])
def test_gradients_match_finite_differences(proteins, role):
    sequences = proteins["P04439"], "MKX", proteins["P08100"]
    packed = pack_sequences([Record("p", sequence) for sequence in sequences])
    networks, rng = load_model().networks, np.random.default_rng(0)
    network, traced, scores, given = {
        "chain": (networks.members[0].chain, traced_chain, chain_scores, packed),
        "signal": (networks.signals[0], traced_sites, site_scores, packed.heads),
    }[role]
    network = copy.deepcopy(network)
    found, back = traced(network, given)
    np.testing.assert_array_equal(found, scores(network, given))
    by_scores = rng.normal(size=found.shape).astype(np.float32)

    def arrays(of):
        return [array for array in (of.embedding, *of.weights, *of.biases, of.bumps) if array.size]

    for array, gradient in zip(arrays(network), arrays(back(by_scores)), strict=True):
        before, length, losses = array.copy(), np.linalg.norm(gradient), []
        for step in (1e-3, -1e-3):
            array[...] = before + step * gradient / length
            losses.append((scores(network, given) * by_scores).sum(dtype=float))
        array[...] = before
        assert (losses[0] - losses[1]) / 2e-3 == pytest.approx(length, rel=0.03)


def test_proven_signal_peptides_are_also_measured_alone():
    proven, predicted = (labelled(SECRETED, n, signal_type="sec", unproven=n) for n in ("M", "SM"))
    values = measured([(proven, Prediction(SECRETED, "sec")), (predicted, Prediction("." * 40))])
    assert (values["sec"], values["sec_proven"]) == (0.5, 1)


def test_only_experiment_proves_a_signal_peptide(tmp_path, bacterial):
    signal = {"type": "SIGNAL", "start": 1, "end": 23}
    rows = [
        {"id": code, "sequence": bacterial["OmpX"], "features": [{**signal, "evidence": code}]}
        for code in ("ECO:0000269", "ECO:0000255")
    ]
    pd.DataFrame(rows).to_parquet(tmp_path / "known.parquet")
    assert [protein.unproven for protein in read_labelled(tmp_path / "known.parquet")] == [
        "M",
        "SM",
    ]


@pytest.mark.parametrize(("anchors", "p_signal"), [(30, 0.5), (120, 0.5), (5, 0.8)])
def test_signal_or_anchor_is_even_odds_unless_anchors_are_too_few_to_tell(anchors, p_signal):
    no_evidence = np.array([0, 1.0])
    proteins = [
        labelled(labels, str(k)) for k, labels in enumerate([SECRETED] * 60 + [ANCHOR] * anchors)
    ]
    observed = [Observation(p, no_evidence, None, no_evidence, np.nan) for p in proteins]
    assert expit(no_evidence @ calibrate(observed).signal) == pytest.approx(p_signal, abs=0.01)


def test_the_command_learns_every_class_on_a_ward_alphabet(tmp_path, examples, rare_examples):
    frame = pd.DataFrame(examples).assign(fold=np.arange(len(examples)) % 2)
    frame.to_parquet(known := tmp_path / "known.parquet")
    rare_examples.to_parquet(rare := tmp_path / "rare.parquet")

    def run(*words):
        assert CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False).exit_code == 0

    def values(name):
        return pd.read_csv(tmp_path / name, sep="\t", index_col=["file", "measure"])["value"]

    model = tmp_path / "m.npz"
    settings = "--symbols=8", "--members=1", "--steps=120", "--threads=1"
    run("train-topology", known, rare, "-o", model, *settings)
    measures = values("m.measures.tsv")
    assert measures[known.name, "membrane_mcc"] > 0.6
    assert measures[known.name, "all_helices"] > 0.5
    assert measures[rare.name][["lipoprotein", "tat"]].min() > 0.7
    summary = predict_topology(pd.concat([frame, rare_examples]), model=model).summary
    assert summary.nlargest(10, "p_barrel")["id"].str.startswith("OmpX").all()
    assert len(values("m.folds.tsv")) == 2 * len(measures)
    embedding = load_model(model).networks.members[0].chain.embedding
    assert fclusterdata(embedding[:20], 1e-3, "distance").max() == 8

    run("evaluate-topology", known, "--model", model, "-o", tmp_path / "e.tsv")
    assert values("e.tsv")[known.name, "membrane_mcc"] > 0.6


def test_an_indexing_is_read_by_residue(tmp_path):
    rows = [{"residue": letter, "symbol": int(letter in "AY")} for letter in "YWVTSRQPNMLKIHGFEDCA"]
    write_table(table_of(rows, KINDS["indexing"]), tmp_path / "i.parquet", KINDS["indexing"])
    assert learning.read_indexing(tmp_path / "i.parquet").tolist() == [1, *[0] * 18, 1]
