"""Named arrays in one .npz file, which has checksums and never holds a pickle."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from foldlex.core.errors import InputError
from foldlex.io.atomic import atomic_path
from foldlex.io.limits import TOO_PACKED, is_bomb

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OSError)
_GARBLED_HEADER = (SyntaxError, TypeError, tokenize.TokenError)


def write_arrays(path: Path, arrays: Mapping[str, Any], *, compress: bool = False) -> None:
    """Write the arrays by name."""
    with atomic_path(path) as partial, partial.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, **arrays)


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Read the arrays by name. A damaged file raises `InputError` before it can take memory."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                entries = archive.infolist()
                if is_bomb(path.stat().st_size, sum(entry.file_size for entry in entries)):
                    raise ValueError(f"it {TOO_PACKED}")
                return {
                    entry.filename.removesuffix(".npy"): _array(
                        archive.open(entry), entry.file_size
                    )
                    for entry in entries
                }
        except (*_DAMAGE, *_GARBLED_HEADER) as error:
            raise InputError(f"{path} is damaged, or is no .npz file: {error}") from error


def _array(stream: IO[bytes], size: int) -> NDArray[Any]:
    with stream:
        npy.read_magic(stream)
        shape, _, dtype = npy.read_array_header_1_0(stream)
        # Only an array that ends with its entry has its checksum tested.
        if stream.tell() + math.prod(shape) * dtype.itemsize != size:
            raise ValueError("an array has the wrong size")
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)
