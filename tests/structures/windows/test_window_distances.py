import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldlex.structures.traces import Traces
from foldlex.structures.windows.distances import cut_windows, distance_matrix
from foldlex.structures.windows.shape import WindowShape


def traces_of(segments, rng):
    residues = sum(segments)
    starts = np.zeros(residues, bool)
    starts[np.cumsum([0, *segments[:-1]])] = True
    ca = rng.normal(scale=8, size=(residues, 3)).astype(np.float32)
    return Traces(np.array([0, residues]), ca, None, starts, None)


@given(
    segments=st.lists(st.integers(1, 30), min_size=1, max_size=4),
    offsets=st.lists(st.integers(-12, 12), min_size=1, max_size=20),
    count=st.integers(0, 200),
)
def test_offsets_stop_at_the_ends_of_their_segment(segments, offsets, count):
    rng = np.random.default_rng(count)
    traces = traces_of(segments, rng)
    centres = rng.integers(len(traces.ca), size=(count, 2), dtype=np.int32)
    segment = np.cumsum(traces.starts_segment)

    def around(residue):
        rows = np.flatnonzero(segment == segment[residue])
        return traces.ca[np.clip(residue + np.array(offsets), rows[0], rows[-1])]

    expected = [np.linalg.norm(around(i)[:, None] - around(j), axis=2) for i, j in centres]
    found = cut_windows(traces, centres, WindowShape(tuple(offsets), cap=15))
    np.testing.assert_allclose(found, np.minimum(expected, 15).reshape(found.shape), rtol=1e-6)


def test_a_grid_window_is_a_block_of_the_distance_matrix():
    traces = traces_of([50], np.random.default_rng(0))
    window = cut_windows(traces, np.array([[3, 40]], np.int32), WindowShape.grid(10))
    assert np.array_equal(window[0], distance_matrix(traces.ca, 20)[3:13, 40:50].ravel())


@pytest.mark.parametrize("row", [-1, 5])
def test_a_centre_outside_the_traces_is_refused(row):
    traces = traces_of([5], np.random.default_rng(0))
    with pytest.raises(IndexError):
        cut_windows(traces, np.array([[0, row]]), WindowShape((0,)))
