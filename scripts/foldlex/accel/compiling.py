"""Compile kernels with a cache that is quick to load and safe to share.

This reaches into numba, whose versions are bounded for it. Other code's caches are left alone.
"""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import caching, runtime


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba's ``njit(cache=True, nogil=True, **options)``."""

    def decorate(function: Callable[..., Any]) -> Any:
        kernel: Any = njit(nogil=True, **options)(function)
        kernel._cache = _Cache(function)
        return kernel

    return decorate


class _Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _digest_with_callees(function.__module__)
        self._cache_file = _Files(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Without importing numba's compiler, which takes a third of a second."""
        runtime.rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # A file cut short can fail to unpickle in any way.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(OSError):  # A full disk costs only the next run's compilation.
            self._save_overload(signature, code)


class _Files(caching.IndexDataCacheFile):
    def save(self, key: Any, code: Any) -> None:
        """Name the code by its signature and processor, and write it before the index names it.

        numba takes the next free number, so two jobs could give one file to different processors.
        """
        number = int.from_bytes(hashlib.blake2b(repr(key).encode(), digest_size=8).digest())
        name = self._data_name(number)
        self._save_data(name, code)
        self._save_index({**self._load_index(), key: name})


@cache
def _digest_with_callees(module: str) -> bytes:
    """numba alone would miss an upgrade of the kernels that `module` calls in other files."""
    names, digest = [module], hashlib.sha256()
    for name in names:
        digest.update(Path(str(sys.modules[name].__file__)).read_bytes())
        for value in vars(sys.modules[name]).values():
            if type(value).__module__.startswith("numba."):
                home = value.__module__
                if not home.startswith("numba") and home not in names:
                    names.append(home)
    return digest.digest()
