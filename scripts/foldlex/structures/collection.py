"""Many protein chains, held as one Arrow table and seen as flat arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.files.tables import TableKind

if TYPE_CHECKING:
    import pandas as pd

STRUCTURES = TableKind(
    "structures",
    pa.schema(
        [
            ("id", pa.string()),
            ("file", pa.string()),
            ("chain", pa.string()),
            ("accession", pa.string()),
            ("length", pa.int32()),
            ("sequence", pa.string()),
            ("ca", pa.list_(pa.float32())),
            ("residue_numbers", pa.list_(pa.int32())),
            ("insertion_codes", pa.string()),  # One a residue; null where the chain has none.
            ("plddt", pa.list_(pa.float32())),  # 0-100; null unless the chain is a prediction.
            ("breaks", pa.list_(pa.int32())),  # Positions not bonded to the residue before.
            ("masked_share", pa.float32()),
        ]
    ),
)
SKIPPED = TableKind(
    "skipped", pa.schema([(name, pa.string()) for name in ("id", "file", "cause", "detail")])
)


@dataclass(frozen=True)
class Traces:
    """Cα traces laid end to end: chain ``c`` is rows ``offsets[c]:offsets[c + 1]``."""

    offsets: NDArray[np.int64]  # (chains + 1,)
    ca: NDArray[np.float32]  # (residues, 3), in Å
    letters: NDArray[np.uint8]  # (residues,) ASCII one-letter codes
    starts_segment: NDArray[np.bool_]  # (residues,) first of its chain, or after a break or mask
    positions: NDArray[np.int32]  # (residues,) 0-based place in the chain as it was read

    def __len__(self) -> int:
        return len(self.offsets) - 1


@dataclass(frozen=True)
class Structures:
    """Protein chains, one a row of `table`, and the inputs that were left out."""

    table: pa.Table
    skipped: pa.Table

    def __len__(self) -> int:
        return self.table.num_rows

    @cached_property
    def ids(self) -> list[str]:
        return self.table["id"].to_pylist()

    def to_frame(self) -> "pd.DataFrame":
        return self.table.to_pandas()
