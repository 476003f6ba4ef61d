"""Start numba quickly, in a process that is there to run one command."""

import atexit
import gc
import importlib
import sys

_BLAS = "scipy.linalg.cython_blas"


def start_numba() -> None:
    """Halves the time before the first kernel runs. It changes the process, so no API calls it."""
    # Numba makes many objects that never become garbage; do not search them, even at exit.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    if _BLAS not in sys.modules:
        # On loading, numba imports all of scipy.linalg to learn whether np.convolve can use BLAS.
        sys.modules[_BLAS] = None  # type: ignore[assignment]
        try:
            importlib.import_module("numba.np.arraymath")
        finally:
            del sys.modules[_BLAS]
