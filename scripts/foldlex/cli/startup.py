"""Make numba's cache quick to load and safe to share, in a process that runs one command.

This reaches into numba, whose versions are bounded for it, so no API function calls it.
"""

import hashlib
import inspect
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any


def start_numba() -> None:
    from numba.core import caching

    caching.Cache.load_overload = _load  # type: ignore[method-assign]
    caching.Cache.save_overload = _save_if_possible  # type: ignore[method-assign]
    caching.IndexDataCacheFile.save = _save  # type: ignore[method-assign]


def _load(kernel: Any, signature: Any, context: Any) -> Any:
    """Load cached code without importing numba's compiler, which takes a third of a second."""
    from numba.core import runtime

    runtime.rtsys.initialize(context)
    try:
        # numba would miss an upgrade of the kernels that this one calls in other files.
        made = Path(kernel._cache_file._index_path).stat().st_mtime
        if all(path.stat().st_mtime <= made for path in _callees(kernel._py_func.__module__)):
            return kernel._load_overload(signature, context)
    except FileNotFoundError:
        return None
    except Exception:  # A file cut short can fail to unpickle in any way.
        pass
    with suppress(OSError):
        kernel.flush()
    return None


@cache
def _callees(module: str) -> set[Path]:
    """The files of the other modules whose compiled functions `module` can reach."""
    names = [module]
    for name in names:
        for value in vars(sys.modules[name]).values():
            if type(value).__module__.startswith("numba."):
                home = value.__module__
                if not home.startswith("numba") and home not in names:
                    names.append(home)
    return {Path(inspect.getfile(sys.modules[name])) for name in names[1:]}


def _save_if_possible(kernel: Any, signature: Any, code: Any) -> None:
    with suppress(OSError):  # A full disk costs the next run a compilation, and this one nothing.
        kernel._save_overload(signature, code)


def _save(files: Any, key: Any, code: Any) -> None:
    """Name the code by its signature and processor, and write it before the index names it.

    numba takes the next free number, so two jobs could give one file to different processors.
    """
    number = int.from_bytes(hashlib.blake2b(repr(key).encode(), digest_size=8).digest())
    name = files._data_name(number)
    files._save_data(name, code)
    files._save_index({**files._load_index(), key: name})
