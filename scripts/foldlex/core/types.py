"""Names for the array types that every package uses."""

import os
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Rows: TypeAlias = NDArray[np.int64]  # Row numbers into some table or array, or counts of rows.
Offsets: TypeAlias = NDArray[np.int64]  # Run r of a ragged array is offsets[r]:offsets[r + 1].
Mask: TypeAlias = NDArray[np.bool_]
Int32s: TypeAlias = NDArray[np.int32]
Floats: TypeAlias = NDArray[np.floating]  # Of either precision.
Float32s: TypeAlias = NDArray[np.float32]
Float64s: TypeAlias = NDArray[np.float64]
PathLike: TypeAlias = str | os.PathLike[str]
