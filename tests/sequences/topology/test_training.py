import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from foldlex import InputError
from foldlex.cli import cli
from foldlex.core.amino_acids import encode
from foldlex.sequences.topology.convolution import NUMPY
from foldlex.sequences.topology.grammar import HELIX, INSIDE, OUTSIDE, SIGNAL
from foldlex.sequences.topology.model import load_model
from foldlex.sequences.topology.network import pack, scores
from foldlex.sequences.topology.training import learning
from foldlex.sequences.topology.training.labelled import Labelled, read_labelled
from foldlex.sequences.topology.training.measures import measure
from foldlex.sequences.topology.training.pieces import RULED_OUT, piece_of
from foldlex.sequences.topology.training.sampling import Sampler


def labelled(labels):
    return Labelled("p", "A" * len(labels), labels, 0)


@pytest.fixture(scope="module")
def examples(repository):
    return read_labelled(repository / "resources" / "sequences" / "membrane.3line")


def test_measures_follow_their_definitions():
    helix = "I" * 10 + "M" * 20 + "O" * 10
    cases = [
        (helix, "I" * 25 + "M" * 12 + "O" * 3),  # Overlaps by 5: right.
        (helix, "I" * 26 + "M" * 12 + "O" * 2),  # By 4: wrong.
        ("U" * 20 + helix, "I" + "M" * 15 + "O" * 14 + "M" * 20 + "I" * 10),  # Right, upside down.
        ("S" * 9 + "O" * 9, "S" * 9 + "." * 9),
        ("S" * 9 + "O" * 9, "S" * 8 + "." * 10),
        ("U" * 18, "S" * 8 + "." * 10),
    ]
    table = measure([labelled(truth) for truth, _ in cases], [guess for _, guess in cases])
    assert {row["measure"]: row["value"] for row in table.to_pylist()} == pytest.approx(
        {
            "membrane_mcc": 1,
            "signal_mcc": 6 / 72**0.5,
            "signal_mcc_known_terminus": 1,
            "all_helices": 2 / 3,
            "sides": 1 / 2,
            "cleavage": 1 / 2,
        }
    )


def test_penalties_leave_unknown_residues_and_helix_ends_free():
    penalties = piece_of(labelled("U" * 5 + "I" * 10 + "M" * 20 + "O" * 10)).penalties
    assert not penalties[:5].any()
    assert (penalties[5:15, HELIX] > RULED_OUT).tolist() == [False] * 8 + [True] * 2
    assert (penalties[25] == 0).tolist() == [False, False, True, True, False]
    assert penalties[33, OUTSIDE] > penalties[33, INSIDE] == RULED_OUT


def test_a_barrel_may_have_a_hidden_signal_peptide_but_no_helix():
    penalties = piece_of(labelled("U" * 20 + "IIBBBBBBOOBBBBBBII")).penalties
    assert (penalties[:, HELIX:SIGNAL] == RULED_OUT).all()
    assert not penalties[:, :HELIX].any()
    assert not penalties[:20, SIGNAL].any()


def test_parquet_takes_tmbed_letters_and_names_a_bad_row(tmp_path):
    path = tmp_path / "known.parquet"
    frame = pd.DataFrame({"id": ["a"], "sequence": ["MKLVEDR"], "labels": ["S1Hh2bU"], "fold": 3})
    frame.to_parquet(path)
    assert read_labelled(path) == [Labelled("a", "MKLVEDR", "SIMMOBU", 3)]
    frame.assign(labels="S1").to_parquet(path)
    with pytest.raises(InputError, match="'a' needs one of"):
        read_labelled(path)


def test_too_few_examples_are_refused(examples):
    with pytest.raises(InputError, match="0 with helices"):
        Sampler([protein for protein in examples if not protein.helices])


def test_training_and_prediction_compute_the_same_scores(proteins):
    fitting = pytest.importorskip("foldlex.sequences.topology.training.fitting")
    import jax

    packed = pack([encode(proteins["P04439"]), encode("MKX"), encode(proteins["P08100"])])
    member = load_model().networks.members[0]
    theirs = jax.jit(lambda parameters: scores(parameters, packed, fitting.JAX))(member)
    for ours, expected in zip(scores(member, packed, NUMPY), theirs, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-3)


def test_the_command_learns_on_a_ward_alphabet(tmp_path, examples):
    pytest.importorskip("optax")
    frame = pd.DataFrame(examples).assign(fold=np.arange(len(examples)) % 2)
    frame.to_parquet(known := tmp_path / "known.parquet")
    words = ["train-topology", known, "-o", tmp_path / "m.npz", "--symbols=5", "--members=1"]
    result = CliRunner().invoke(cli, [*map(str, words), "--steps=80"], catch_exceptions=False)
    assert result.exit_code == 0
    measures = pd.read_csv(tmp_path / "m.measures.tsv", sep="\t", index_col="measure")["value"]
    assert measures["membrane_mcc"] > 0.6
    assert measures["all_helices"] > 0.5
    embedding = load_model(tmp_path / "m.npz").networks.members[0]["chain.embedding"]
    assert len(np.unique(embedding[:20].round(5), axis=0)) == 5

    words = ["evaluate-topology", known, "--model", tmp_path / "m.npz", "-o", tmp_path / "e.tsv"]
    assert CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False).exit_code == 0
    assert pd.read_csv(tmp_path / "e.tsv", sep="\t", index_col=0).loc["membrane_mcc", "value"] > 0.6


def test_an_indexing_is_read_by_residue(tmp_path):
    from foldlex.io.rows import table_of
    from foldlex.io.tables import write_table
    from foldlex.sequences.alphabet.tables import KINDS

    rows = [{"residue": letter, "symbol": int(letter in "AY")} for letter in "YWVTSRQPNMLKIHGFEDCA"]
    write_table(table_of(rows, KINDS["indexing"]), tmp_path / "i.parquet", KINDS["indexing"])
    assert learning.read_indexing(tmp_path / "i.parquet").tolist() == [1, *[0] * 18, 1]
