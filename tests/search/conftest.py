import numpy as np
import pandas as pd
import pytest

from foldlex import Index, load_model, search_structures
from foldlex.train.augmentation import Chain, extended


@pytest.fixture(scope="session")
def library(example_structures):
    return Index.encode(example_structures, load_model(), 1)


@pytest.fixture(scope="session")
def all_hits(library):
    return search_structures(library, threads=1).hits


@pytest.fixture(scope="session")
def chain(example_structures):
    traces = example_structures.traces()
    return lambda id_: Chain.of(traces, example_structures.ids.index(id_))


@pytest.fixture(scope="session")
def as_frame():
    def make(**chains):
        rows = [(id_, c.letters.tobytes().decode(), c.ca) for id_, c in chains.items()]
        return pd.DataFrame(rows, columns=["id", "sequence", "ca"])

    return make


@pytest.fixture(scope="session")
def joined(chain):
    """The named chains as one, with no break, and the 1-based range of each."""

    def make(*ids):
        rng, whole = np.random.default_rng(0), chain(ids[0])
        for id_ in ids[1:]:
            whole = extended(whole, chain(id_), rng, tries=200)  # So that none collides.
        ends = np.cumsum([len(chain(id_).ca) for id_ in ids])
        return whole, list(zip(np.r_[0, ends[:-1]] + 1, ends, strict=True))

    return make
