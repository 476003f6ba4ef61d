from unittest.mock import patch

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from foldlex import Structures
from foldlex.structures import numbering


@given(st.lists(st.lists(st.integers(1, 25), min_size=1, max_size=5), min_size=1, max_size=6))
def test_it_finds_the_residue_behind_each_confident_position(runs):
    plddt = [np.repeat(np.resize([90.0, 20.0][:: (-1) ** len(x)], len(x)), x) for x in runs]
    numbers = [7 * np.arange(len(values)) + n for n, values in enumerate(plddt)]
    chains = {
        "id": list("abcdef"[: len(runs)]),
        "sequence": ["A" * len(values) for values in plddt],
        "ca": [np.outer(np.arange(len(values)), [3.8, 0, 0]) for values in plddt],
    }
    structures = Structures.from_frame(
        pd.DataFrame(chains).assign(plddt=plddt, residue_numbers=numbers)
    )
    traces = structures.traces()
    chain = np.repeat(np.arange(len(traces)), traces.lengths)
    with patch.object(numbering, "BATCH_ROWS", 2):
        found = numbering.Numbering(structures.table)
        residues = found.residues(chain, np.arange(len(chain)) - traces.offsets[chain])
        assert found.numbers[residues].tolist() == (7 * traces.positions + chain).tolist()
