import pytest

from foldlex.report.novelty import _state


@pytest.mark.parametrize(
    ("labels", "state"),
    [
        (["a.1", "no match"], "partly new"),
        (["a.1", "too short"], "known"),
        (["too short", "no match"], "new"),
        (["too short", "ambiguous"], "ambiguous"),
        (["too short"], "too short"),
    ],
)
def test_a_short_region_decides_nothing(labels, state):
    assert _state([{"label": x, "level": "fold" if x == "a.1" else None} for x in labels]) == state
