"""Start numba quickly, in a process that is there to run one command."""

from typing import Any


def start_numba() -> None:
    """Load cached kernels without importing numba's compiler, which takes a third of a second.

    Cached code needs only numba's runtime; a kernel that is not cached still imports the rest.
    This reaches into numba, whose versions are bounded for it, so no API function calls it.
    """
    from numba.core import caching, runtime

    def load_overload(cache: Any, signature: Any, context: Any) -> Any:
        runtime.rtsys.initialize(context)
        with cache._guard_against_spurious_io_errors():
            return cache._load_overload(signature, context)

    caching.Cache.load_overload = load_overload  # type: ignore[method-assign]
