"""Settings and fixtures that every test may use."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from foldlex import Index, load_model, profile_structures, read_structures, search_structures
from foldlex.train.augmentation import Chain, extended

# No deadline: a kernel's first call compiles it.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--install",
        action="store_true",
        help="Also install the package from a wheel and a git URL; needs uv and a package index.",
    )
    parser.addoption("--slurm", action="store_true", help="Also run on a local Slurm, as root.")
    parser.addoption("--conda", action="store_true", help="Also run with --sdm conda.")
    parser.addoption("--kills", type=int, default=1, help="How often to kill the workflow.")


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def example_folder(repository):
    """Holds `files/`, the example structures, and `labels.tsv`."""
    return repository / "resources" / "structures"


@pytest.fixture(scope="session")
def example_structures(example_folder):
    return read_structures(example_folder / "files", threads=1)


@pytest.fixture(scope="session")
def example_profiles(example_structures):
    return profile_structures(example_structures, threads=1)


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
