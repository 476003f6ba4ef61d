"""Compile kernels with numba, and keep the machine code between runs.

numba's own cache is used, with three amendments:

- numba notices a change in a kernel's own file only. A digest of the files that it calls into
  is therefore made part of the kernel's name.
- Two jobs that save at once can give one file to different signatures or processors. Each
  therefore gets a file name of its own.
- Loading imports numba's whole compiler, which takes a third of a second and is not needed.

The last two rely on private attributes. With a numba that lacks them, its cache is left as it is.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from numbers import Number
from pathlib import Path
from types import FunctionType
from typing import Any
from uuid import uuid4

import numba


def compiled(*, allocates: bool = True, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """The decorator of every kernel: ``numba.njit(cache=True, nogil=True, **options)``.

    A kernel that neither makes nor returns an array may say ``allocates=False``. It then counts no
    references and does not check its divisions, and so compiles and runs faster.
    """
    options |= {"nogil": True, "no_cfunc_wrapper": True, "_nrt": allocates}
    if not allocates:
        options["error_model"] = "numpy"

    def decorate(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{_source_digest(function.__module__)}"
        kernel: Any = numba.njit(cache=True, **options)(function)
        with suppress(AttributeError, ImportError):
            from foldlex.accel.linking import link_when_called

            link_when_called(kernel, options)
        with suppress(AttributeError, ImportError):
            kernel._cache = _KernelCache(kernel._cache, function)
        return kernel

    return decorate


def is_compiled(kernel: Any) -> bool:
    """Whether the kernel has machine code, in memory or stored, for any types and processor."""
    stored = Path(kernel.stats.cache_path).glob(f"*.{kernel.py_func.__qualname__}*.nbc")
    return bool(kernel.signatures) or any(stored)


class _KernelCache:
    """Stands in for a kernel's cache, `stock`, with one file for each signature and processor."""

    def __init__(self, stock: Any, function: Callable[..., Any]) -> None:
        from numba.core.runtime import rtsys
        from numba.core.serialize import dumps

        # Everything private is looked up here, so that a missing part is found before any use.
        self._start_runtime, self._serialise = rtsys.initialize, dumps
        self._reduce, self._rebuild = stock._impl.reduce, stock._impl.rebuild
        self._is_cachable, self._key = stock._impl.check_cachable, stock._index_key
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}"
        self.cache_path = stock.cache_path

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled kernel for these argument types, or None if it has to be compiled."""
        try:
            self._start_runtime(context)
            code = pickle.loads(self._path(signature, context.codegen()).read_bytes())
            return self._rebuild(context, code)
        except Exception:  # The file is absent, or cut short, which can fail in any way.
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        """Store a newly compiled kernel. A full disk costs only the next run's compilation."""
        if not self._is_cachable(result):
            return
        path = self._path(signature, result.codegen)
        partial = path.with_suffix(f".{uuid4().hex}.tmp")
        with suppress(OSError):
            try:
                partial.write_bytes(self._serialise(self._reduce(result)))
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def flush(self) -> None:
        """Forget the stored code, as a kernel's ``recompile`` asks."""
        for path in Path(self.cache_path).glob(f"{self._name}.*.nbc"):
            path.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = repr((sys.version, numba.__version__, self._key(signature, codegen)))
        return Path(self.cache_path, f"{self._name}.{_digest(key.encode())}.nbc")


@cache
def _source_digest(module: str) -> str:
    """Names the source of a module, of those whose kernels it imports, and their constants."""
    modules, parts = [module], []
    for name in modules:  # The list grows as callees are found.
        parts.append(Path(str(sys.modules[name].__file__)).read_bytes())
        for value in vars(sys.modules[name]).values():
            if isinstance(value, Number):  # numba freezes it into the code, wherever it came from.
                parts.append(repr(value).encode())
            elif _is_compiled_in(value):
                home = value.__module__
                if not home.startswith("numba") and home not in modules:
                    modules.append(home)
    return _digest(b"\0".join(parts))


def _is_compiled_in(value: Any) -> bool:
    """Whether it is a kernel, an intrinsic, or one of this package's helpers that emit code."""
    is_helper = isinstance(value, FunctionType) and value.__module__.startswith(str(__package__))
    return is_helper or any(kind.__module__.startswith("numba.") for kind in type(value).__mro__)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
