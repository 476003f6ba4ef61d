"""Arrays put aside for later: in memory up to a limit, and past it in a temporary file."""

from collections.abc import Callable
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

HELD_BYTES = 256 << 20  # The most that is kept in memory.


class Spool:
    """A store of arrays for one thread. Close it after use."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(HELD_BYTES)  # noqa: SIM115
        self._end = 0

    def add(self, array: NDArray[Any]) -> Callable[[], NDArray[Any]]:
        """Put a flat array aside, and return a function that gives a read-only copy of it."""
        start, size, dtype = self._end, array.nbytes, array.dtype
        self._file.seek(start)
        self._end += self._file.write(array.view(np.uint8).data)

        def read() -> NDArray[Any]:
            self._file.seek(start)
            return np.frombuffer(self._file.read(size), dtype)

        return read

    def close(self) -> None:
        """Free the memory or the temporary file."""
        self._file.close()
