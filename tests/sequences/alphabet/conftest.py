import numpy as np
import pytest

from foldlex.core.amino_acids import AMINO_ACIDS


@pytest.fixture
def draw():
    """Seeded sequences of `length` or in a range of lengths, `times` richer in `rich`."""
    random = np.random.default_rng(0)

    def draw(count, length, rich="", times=4.0):
        odds = np.array([times if letter in rich else 1 for letter in AMINO_ACIDS])
        lengths = random.integers(*length, count) if isinstance(length, tuple) else [length] * count
        return ["".join(random.choice(list(AMINO_ACIDS), n, p=odds / odds.sum())) for n in lengths]

    return draw
