"""Settings and fixtures that every test may use."""

from pathlib import Path

import pytest
from hypothesis import settings

# No deadline: a kernel's first call compiles it.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[1]
