"""Recall and speed of the neighbours that are found without trying every pair.

    python benchmarks/neighbours.py profiles.parquet --structures 100000

A larger set is made of blends of two real profiles, with noise: unlike copies, which would be easy
to find, they fill the space between the real ones.
"""

import argparse
from pathlib import Path

import numpy as np
from timing import timed_call

from foldlex.lff.profiles import read_profiles
from foldlex.lff.settings import SimilaritySettings
from foldlex.lff.similarity import MIN_CANDIDATES
from foldlex.methods.neighbours import likely_neighbours, nearest_neighbours

CHECKED, NEIGHBOURS = 2_000, SimilaritySettings.neighbours


def blends(real: np.ndarray, count: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    first, second = rng.integers(len(real), size=(2, count))
    share = rng.random((count, 1), np.float32)
    noise = np.exp(0.1 * rng.standard_normal((count, real.shape[1]), np.float32))
    return (share * real[first] + (1 - share) * real[second]) * noise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("profiles", type=Path)
    parser.add_argument("--structures", type=int, default=100_000)
    parser.add_argument("--candidates", type=int, default=MIN_CANDIDATES)
    given = parser.parse_args()
    points = blends(read_profiles(given.profiles).values, given.structures)
    found, cost = timed_call(lambda: list(likely_neighbours(points, NEIGHBOURS, given.candidates)))
    exact, part = timed_call(
        lambda: list(nearest_neighbours(points[:CHECKED], points, NEIGHBOURS + 1))
    )
    likely = np.concatenate([block.targets for block in found])[:CHECKED]
    true = np.concatenate([block.targets for block in exact])[:, 1:]
    hit = (true[:, :, None] == likely[:, None, :]).any(axis=2)
    print(f"Recall of the nearest: {hit[:, 0].mean():.4f}; of the {NEIGHBOURS}: {hit.mean():.4f}")
    print(f"{cost.cpu:.1f} s CPU; all pairs would take {part.cpu * len(points) / CHECKED:.0f} s")


if __name__ == "__main__":
    main()
