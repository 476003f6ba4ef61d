import pyarrow as pa
import pytest

from foldlex.classify.novelty import novelty_from_hits, novelty_from_regions


@pytest.mark.parametrize(
    ("labels", "verdict"),
    [
        (["a.1", "no match"], "partly new"),
        (["a.1", "too short"], "known"),
        (["too short", "no match"], "new"),
        (["too short", "ambiguous"], "ambiguous"),
        (["too short"], "too short"),
    ],
)
def test_a_short_region_decides_nothing(labels, verdict):
    regions = [{"label": x, "level": "fold" if x == "a.1" else None} for x in labels]
    assert novelty_from_regions(regions) == verdict


def test_without_labels_a_likely_hit_in_any_batch_makes_a_chain_known():
    structures = pa.table(
        {
            "id": ["likely", "weak", "floppy", "peptide"],
            "length": [100, 100, 100, 12],
            "masked_share": [0.0, 0.0, 0.9, 0.0],
        }
    )
    hits = pa.table({"query": ["weak", "likely", "likely"], "p_fold": [0.49, 0.1, 0.5]})
    verdicts = novelty_from_hits(structures, [hits[:2], hits[2:]], {"likely", "weak"})
    assert verdicts == ["known", "new", "disordered", "too short"]
