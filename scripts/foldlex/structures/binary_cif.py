"""BinaryCIF, decoded into the block that the mmCIF reader takes.

Biopython's decoder is not used: it fails on empty and on unpacked delta-coded columns, and it
misreads quantised ones.
"""

from itertools import pairwise
from typing import Any

import gemmi
import msgpack
import numpy as np
from numpy.typing import NDArray

from foldlex.structures.limits import MAX_CIF_VALUES, MAX_LINES, check_count

CATEGORIES = ("_atom_site", "_entity", "_exptl", "_ma_qa_metric", "_ma_qa_metric_local")
BYTE_TYPES = {1: "i1", 2: "<i2", 3: "<i4", 4: "u1", 5: "<u2", 6: "<u4", 32: "<f4", 33: "<f8"}
# A few bytes of run-length code could otherwise fill the memory. An atom's coordinates take
# several bytes, so no column of a real file has more rows than the file has bytes.
ALWAYS_ALLOWED_ROWS = 100_000
MOST_COLUMNS, MOST_STEPS = 100, 8


def read_binary_cif(data: bytes) -> gemmi.cif.Block:
    """The categories that reading needs, with only the atoms named CA."""
    block = gemmi.cif.Block("binary")
    most_rows = min(max(ALWAYS_ALLOWED_ROWS, len(data)), MAX_LINES)
    try:
        categories = msgpack.unpackb(data)["dataBlocks"][0]["categories"]
        by_name = {"_" + category["name"].lstrip("_"): category for category in categories}
        with np.errstate(all="raise", under="ignore"):
            for name in filter(by_name.__contains__, CATEGORIES):
                block.set_mmcif_category(name, _as_text(by_name[name]["columns"], most_rows))
    except (KeyError, TypeError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"not valid BinaryCIF ({error!r})") from error
    return block


def _as_text(columns: list[dict[str, Any]], most_rows: int) -> dict[str, list[str | None]]:
    def decoded(coded: dict[str, Any]) -> NDArray[Any]:
        return _decode(coded["data"], coded["encoding"], most_rows)

    check_count(len(columns), MOST_COLUMNS, "columns")
    names = [column for column in columns if column["name"] == "label_atom_id"]
    rows = decoded(names[0]["data"]) == "CA" if names else slice(None)
    texts = {}
    for column in columns:
        values = decoded(column["data"])[rows]
        check_count(len(values) * len(columns), MAX_CIF_VALUES, "values")
        if values.dtype != object:
            values = values.astype(str).astype(object)
        if column.get("mask"):
            values[decoded(column["mask"])[rows] != 0] = None
        texts[column["name"]] = [value or None for value in values]
    return texts


def _decode(data: Any, encoding: list[dict[str, Any]], most_rows: int) -> NDArray[Any]:
    if not 0 < len(encoding) <= MOST_STEPS:
        raise ValueError(f"a column is encoded in {len(encoding)} steps")
    for step in reversed(encoding):
        match step["kind"]:
            case "ByteArray":
                data = np.frombuffer(data, BYTE_TYPES[step["type"]])
            case "FixedPoint":
                data = data / float(step["factor"])
            case "IntervalQuantization":
                interval = (step["max"] - step["min"]) / (step["numSteps"] - 1)
                data = float(step["min"]) + data * float(interval)
            case "RunLength":
                check_count(np.abs(data[1::2].astype(float)).sum(), most_rows, "rows in a column")
                data = np.repeat(data[::2], data[1::2])
            case "Delta":
                data = int(step["origin"]) + np.cumsum(data, dtype=np.int64)
            case "IntegerPacking":
                limits = np.iinfo(data.dtype)
                continued = (data == limits.max) | ((data == limits.min) & (limits.min < 0))
                data = np.diff(np.cumsum(data, dtype=np.int64)[~continued], prepend=0)
            case "StringArray":
                offsets = _decode(step["offsets"], step["offsetEncoding"], most_rows)
                indices = _decode(data, step["dataEncoding"], most_rows)
                data = _strings(step["stringData"], offsets.astype(np.int64), indices)
            case kind:
                raise ValueError(f"unknown BinaryCIF encoding {kind}")
    return data


def _strings(text: str, offsets: NDArray[np.int64], indices: NDArray[Any]) -> NDArray[np.object_]:
    """An index of -1 stands for no value."""
    lengths = np.append(np.diff(offsets), 0)
    if not isinstance(text, str) or (lengths < 0).any() or (offsets < 0).any():
        raise ValueError("the strings of a column are garbled")
    check_count(lengths[indices].sum(), MAX_CIF_VALUES, "characters in a column")
    strings = [text[start:end] for start, end in pairwise(offsets.tolist())]
    return np.array([*strings, ""], object)[indices]
