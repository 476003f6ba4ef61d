"""Arrays put aside for later: in memory up to a limit, and past it in a temporary file."""

from collections.abc import Callable
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

HELD_BYTES = 256 << 20


class Spool:
    """For one thread. Close it after use."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(HELD_BYTES)  # noqa: SIM115
        self._end = 0

    def add(self, array: NDArray[Any]) -> Callable[[], NDArray[Any]]:
        """A function that gives a read-only copy of this flat array."""
        start, size, dtype = self._end, array.nbytes, array.dtype
        self._file.seek(start)
        self._end += self._file.write(array.view(np.uint8).data)

        def read() -> NDArray[Any]:
            self._file.seek(start)
            return np.frombuffer(self._file.read(size), dtype)

        return read

    def close(self) -> None:
        self._file.close()
