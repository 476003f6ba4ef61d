"""How alike sets are, by what they share."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from foldlex.methods.graph import Graph

SetMeasure: TypeAlias = Literal["jaccard", "mbc"]


def set_similarities(
    sets: int, owners: NDArray[np.integer], elements: NDArray[np.integer], measure: SetMeasure
) -> Graph:
    """Link the sets that share an element; set ``owners[n]`` holds ``elements[n]``.

    Jaccard is |A ∩ B| / |A or B|, and MBC the mean of |A ∩ B| / |A| and |A ∩ B| / |B|.
    """
    from scipy.sparse import csr_array, triu

    if measure not in ("jaccard", "mbc"):
        raise ValueError(f"sets are compared by 'jaccard' or 'mbc', not {measure!r}")
    shape = sets, int(elements.max(initial=0)) + 1
    holds = csr_array((np.ones(len(owners), bool), (owners, elements)), shape).astype(np.float32)
    shared, sizes = triu(holds @ holds.T, format="coo"), holds.sum(axis=1)
    both, a, b = shared.data, sizes[shared.row], sizes[shared.col]
    values = both / (a + b - both) if measure == "jaccard" else (both / a + both / b) / 2
    return Graph.from_pairs(sets, shared.row, shared.col, values)
