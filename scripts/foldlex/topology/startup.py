"""Start numba quickly, in a process that is there to run one command."""

import importlib
import sys

_BLAS = "scipy.linalg.cython_blas"


def start_numba() -> None:
    """Numba's np.convolve and np.correlate lose BLAS for good, so no API function calls this."""
    if _BLAS not in sys.modules:
        # On loading, numba imports all of scipy.linalg to learn whether np.convolve can use BLAS.
        sys.modules[_BLAS] = None  # type: ignore[assignment]
        try:
            importlib.import_module("numba.np.arraymath")
        finally:
            del sys.modules[_BLAS]
