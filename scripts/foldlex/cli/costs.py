"""What a command cost, and which libraries it ran on."""

import atexit
import json
import platform
import sys
import time
from contextlib import suppress
from pathlib import Path

from foldlex.core.version import __version__
from foldlex.io.atomic import atomic_path

LIBRARIES = ("Bio", "gemmi", "jax", "matplotlib", "numba", "numpy", "pandas", "pyarrow", "scipy")


def write_costs_at_exit(path: Path) -> None:
    """The kernel's own counts: Snakemake's benchmarks take samples, and miss short peaks."""
    atexit.register(_write, path, time.monotonic())


def _write(path: Path, start: float) -> None:
    import resource

    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    bytes_a_unit = 1 if sys.platform == "darwin" else 1024
    loaded = {name: sys.modules[name].__version__ for name in LIBRARIES if name in sys.modules}
    record = {
        "seconds": round(time.monotonic() - start, 2),
        "cpu_seconds": round(sum(usage.ru_utime + usage.ru_stime for usage in usages), 2),
        "megabytes": round(max(usage.ru_maxrss for usage in usages) * bytes_a_unit / 1e6),
        "versions": {"foldlex": __version__, "python": platform.python_version(), **loaded},
    }
    with suppress(OSError), atomic_path(path) as partial:  # The job's own error says enough.
        partial.write_text(json.dumps(record))
