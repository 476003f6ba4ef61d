"""Structures from whatever the caller has."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from foldlex.structures.collection import Structures
from foldlex.structures.listing import PathLike
from foldlex.structures.reading import read_structures

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "Structures | pd.DataFrame | Mapping[str, Any] | PathLike | Iterable[PathLike]"


def as_structures(
    source: Source, threads: int | None = None, cache: PathLike | None = None
) -> Structures:
    """From paths, a frame with `id`, `sequence` and `ca`, an (L, 3) array, or a dict of them."""
    if not is_in_memory(source):
        return read_structures(cast(Any, source), threads=threads, cache=cache)
    if isinstance(source, np.ndarray):
        source = {"structure": source}
    if isinstance(source, Structures):
        return source
    if isinstance(source, Mapping):
        import pandas as pd

        rows = [(id_, "X" * (np.size(ca) // 3), ca) for id_, ca in source.items()]
        return Structures.from_frame(pd.DataFrame(rows, columns=["id", "sequence", "ca"]))
    return Structures.from_frame(source)


def is_in_memory(source: Source) -> bool:
    is_points = isinstance(source, np.ndarray) and source.dtype.kind == "f"
    return is_points or isinstance(source, Structures | Mapping) or hasattr(source, "columns")
