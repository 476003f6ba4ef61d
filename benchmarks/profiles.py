"""Time profiling beside plain NumPy on the same cores, and weigh a 5,000-residue chain.

python benchmarks/profiles.py STRUCTURES
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist
from timing import FOLDLEX, timed, timed_call

from foldlex.core.parallel import thread_count, thread_map
from foldlex.domains.reading import read_structures
from foldlex.lff.counts import count_patterns
from foldlex.lff.profiles import learn_codebook
from foldlex.lff.sampling import with_windows
from foldlex.lff.window_set import WindowSet
from foldlex.structures.collection import Structures
from foldlex.structures.traces import Traces
from foldlex.structures.windows.corners import fits_window

LONG_CHAIN = 5000


def plain_counts(chain: Traces, medoids: WindowSet) -> np.ndarray:
    """Sliding windows over the whole matrix, one float32 product, argmax."""
    size = medoids.shape.size
    matrix = np.minimum(cdist(chain.ca, chain.ca), medoids.shape.cap).astype(np.float32)
    windows = sliding_window_view(matrix, (size, size))
    scores = windows.reshape(-1, size * size) @ medoids.values.T
    scores -= 0.5 * np.square(medoids.values).sum(axis=1)
    labels = scores.argmax(axis=1).reshape(windows.shape[:2])
    fits = fits_window(chain.starts_segment, size)[: len(labels)]
    return np.bincount(labels[np.triu(np.outer(fits, fits))], minlength=len(medoids))


def best_of_three(name: str, work: Callable[[], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The result, and the least wall and CPU seconds."""
    results, costs = zip(*(timed_call(work) for _ in range(3)), strict=True)
    best = np.min(costs, axis=0)[:2]
    print(f"{name:8} {best[0]:7.2f} s wall {best[1]:7.2f} s CPU")
    return results[0], best


def long_chain_megabytes(structures: Structures) -> float:
    """Peak memory of `foldlex profile` on real chains joined into one."""
    traces = structures.traces()
    steps = np.diff(traces.ca, axis=0)[~traces.starts_segment[1:]]
    ca = np.cumsum(np.resize(steps, (LONG_CHAIN, 3)), axis=0)
    frame = pd.DataFrame({"id": ["long"], "sequence": ["X" * LONG_CHAIN], "ca": [ca]})
    with tempfile.TemporaryDirectory() as folder:
        Structures.from_frame(frame).write(Path(folder, "long.parquet"))
        words = ["profile", f"{folder}/long.parquet", "-o", f"{folder}/profile.parquet"]
        return timed(*FOLDLEX, *words).megabytes


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True))
@click.option("--structures", "count", default=1000, help="How many to draw from DATA.")
@click.option("--threads", type=int)
def main(data: str, count: int, threads: int | None) -> None:
    everything = with_windows(read_structures(data), 10)
    structures = everything.take(np.random.default_rng(0).permutation(len(everything))[:count])
    medoids = learn_codebook(structures, threads=threads).medoids
    megabytes = long_chain_megabytes(structures)  # Before this process grows: a child inherits it.
    traces = structures.traces()
    chains = [traces.take([row]) for row in range(len(traces))]
    print(f"{len(chains):,} structures, {thread_count(threads)} threads")

    ours, our_time = best_of_three(
        "foldlex", lambda: count_patterns(structures, medoids, threads).values
    )
    plain, plain_time = best_of_three(
        "NumPy",
        lambda: np.array(list(thread_map(lambda c: plain_counts(c, medoids), chains, threads))),
    )
    print("ratio    {:7.1f} × wall {:7.1f} × CPU".format(*plain_time / our_time))
    print(f"{np.abs(ours - plain).sum() // 2:,} of {ours.sum():,} windows are counted differently")
    print(f"a chain of {LONG_CHAIN:,} residues: at most {megabytes:.0f} MB, whole process")


if __name__ == "__main__":
    main()
