"""Settings and fixtures that every test may use."""

from pathlib import Path

import pytest
from hypothesis import settings

# No deadline: a kernel's first call compiles it.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--install",
        action="store_true",
        help="Also install the package from a wheel and a git URL; needs uv and a package index.",
    )
    parser.addoption("--slurm", action="store_true", help="Also run on a one-node Slurm, as root.")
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
    from foldlex.domains.reading import read_structures

    return read_structures(example_folder / "files", threads=1)


@pytest.fixture(scope="session")
def example_profiles(example_structures):
    from foldlex.lff.profiles import profile_structures

    return profile_structures(example_structures, threads=1)
