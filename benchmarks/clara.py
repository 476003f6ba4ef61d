"""Time CLARA beside R's cluster::clara, on the same windows. Needs Rscript on PATH.

python benchmarks/clara.py STRUCTURES
"""

import shutil
import subprocess
import tempfile

import click
import numpy as np
from scipy.spatial.distance import cdist
from timing import timed_call

from foldlex.core.parallel import thread_count
from foldlex.lff.sampling import sample_windows
from foldlex.lff.settings import CodebookSettings
from foldlex.methods.medoids import clara

R_CLARA = """
given <- commandArgs(TRUE); n <- as.integer(given[2]); k <- as.integer(given[3])
x <- matrix(readBin(given[1], "double", n * 100, size = 4), n, byrow = TRUE)
library(cluster); set.seed(0)
took <- system.time(found <- clara(x, k, samples = 5, sampsize = 40 + 2 * k, rngR = TRUE,
                                   keep.data = FALSE, medoids.x = FALSE, correct.d = TRUE))
cat(took[["elapsed"]], took[["user.self"]] + took[["sys.self"]], found$i.med - 1)
"""


def with_r(windows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The medoids' rows, and wall and CPU seconds, without starting R or loading the data."""
    with tempfile.NamedTemporaryFile() as file:
        windows.tofile(file.name)
        command = ["Rscript", "-e", R_CLARA, file.name, str(len(windows)), str(count)]
        numbers = np.array(subprocess.check_output(command).split(), float)
    return numbers[2:].astype(int), numbers[:2]


def with_foldlex(
    windows: np.ndarray, count: int, size: int, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    clara(windows[:size], count)  # Loads the compiled kernel.
    found, cost = timed_call(lambda: clara(windows, count, sample_size=size, threads=threads))
    return found.rows, np.array(cost[:2])


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True))
@click.option("--windows", "total", default=100_000)
@click.option("--patterns", "count", default=100)
def main(data: str, total: int, count: int) -> None:
    if not shutil.which("Rscript"):
        raise click.ClickException("Rscript is not on PATH")
    windows = sample_windows(data, CodebookSettings(windows=total)).values
    textbook, default = 40 + 2 * count, 40 + 10 * count
    results = {f"R, 5 samples of {textbook}": (r := with_r(windows, count))}
    for size, threads in sorted({(textbook, 1), (default, 1), (default, thread_count(None))}):
        name = f"foldlex, 5 of {size}, {threads} threads"
        results[name] = with_foldlex(windows, count, size, threads)
    print(f"{len(windows):,} windows, K = {count}; quality is the mean distance to a medoid")
    print(f"{'':32}{'quality':>8}{'wall s':>9}{'CPU s':>9}{'× wall':>8}{'× CPU':>8}")
    for name, (rows, seconds) in results.items():
        quality = cdist(windows, windows[rows]).min(axis=1).mean()
        figures = "{:9.3f}{:9.3f}{:8.0f}{:8.0f}".format(*seconds, *r[1] / seconds)
        print(f"{name:32}{quality:8.2f}{figures}")


if __name__ == "__main__":
    main()
