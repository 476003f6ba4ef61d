import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldlex.core.errors import InputError
from foldlex.domains.reading import read_structures
from foldlex.structures.collection import Structures
from foldlex.structures.sources import as_structures
from foldlex.structures.traces import Traces
from structures.samples import atom, causes, column, example_ca, line_of, pdb_text, write

CA = example_ca()


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(0, 2**32 - 1), st.sampled_from([0, 0.1, 0.3, 0.5]))
def test_noise_makes_no_breaks(seed, sigma):
    noisy = CA + np.random.default_rng(seed).normal(0, sigma, CA.shape)
    assert Traces.from_arrays([noisy, CA]).starts_segment.sum() == 2


@pytest.mark.parametrize("missing", [1, 2, 10])
def test_every_gap_is_a_break_whatever_the_numbering(missing):
    starts = range(5, 60)
    traces = Traces.from_arrays([np.delete(CA, slice(s, s + missing), axis=0) for s in starts])
    found = traces.positions[traces.starts_segment].tolist()
    assert found == [position for start in starts for position in (0, start)]


def test_a_jump_in_numbering_finds_a_short_gap_in_a_noisy_trace(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.5, (60, 3))
    noise[29:31] = 0
    ca = np.vstack([line_of(30), line_of(30, (29 * 3.8 + 6, 0, 0))]) + noise
    write(tmp_path / "jump.pdb", pdb_text(ca[:30]) + pdb_text(ca[30:], first=35))
    write(tmp_path / "bonded.pdb", pdb_text(CA[:30]) + pdb_text(CA[30:], first=35))
    assert column(read_structures(tmp_path), "breaks") == {"bonded": [], "jump": [31]}


@pytest.mark.parametrize("junk", ["     nan", "********"])
def test_a_residue_without_coordinates_leaves_a_break(tmp_path, junk):
    bad = atom(CA[10], 11)
    text = pdb_text(CA[:10]) + bad[:30] + junk + bad[38:] + pdb_text(CA[11:], first=12)
    structures = read_structures(write(tmp_path / "x.pdb", text))
    assert column(structures, "residue_numbers")["x"] == [*range(1, 11), *range(12, 77)]
    assert column(structures, "breaks") == {"x": [11]}


def test_placeholder_sequences_become_unknown():
    sequences = ["G" * 20, "A" * 20, "g" * 18 + "wy", "GA" * 10, "MK*-" * 5]
    letters = Traces.from_arrays([CA[:20]] * 5, sequences).letters.tobytes().decode()
    assert letters == "X" * 58 + "WY" + "GA" * 10 + "MKXX" * 5


def test_traces_can_be_taken_in_any_order():
    traces = Traces.from_arrays([CA[:5], CA[5:20], CA[20:]]).take([2, 0])
    assert traces.lengths.tolist() == [56, 5]
    np.testing.assert_array_equal(traces.ca, np.vstack([CA[20:], CA[:5]]))


def test_a_frame_keeps_its_order_and_lists_its_bad_rows():
    holed = CA.copy()
    holed[40] = np.nan
    frame = pd.DataFrame(
        {
            "id": ["z", "flat", "uneven", "nan", "nm"],
            "sequence": "L" * 76,
            "ca": [holed, CA.ravel().tolist(), CA[:70], CA * np.nan, CA / 10],
        }
    )
    structures = Structures.from_frame(frame)
    assert structures.ids == ["z", "flat"]
    assert column(structures, "breaks") == {"z": [41], "flat": []}
    assert causes(structures) == dict.fromkeys(["uneven", "nan", "nm"], "damaged")
    assert Structures.from_frame(structures.to_frame()).table == structures.table
    np.testing.assert_array_equal(structures.take([1]).traces().ca, CA)
    assert structures.take([False, True]).ids == ["flat"]
    assert len(structures.take([]).traces()) == 0


def test_a_frame_needs_its_columns_and_unique_ids():
    frame = pd.DataFrame({"id": ["a", "a"], "sequence": "L" * 76, "ca": [CA, CA]})
    with pytest.raises(InputError, match="several rows with the id 'a'"):
        Structures.from_frame(frame)
    with pytest.raises(InputError, match="no column ca"):
        Structures.from_frame(frame[["id", "sequence"]])


def test_an_empty_frame_or_dict_is_refused_as_empty(example_structures):
    for source in (example_structures.to_frame()[:0], {}):
        with pytest.raises(InputError, match="holds no structures"):
            as_structures(source)
