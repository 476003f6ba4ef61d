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

CATEGORIES = ("_atom_site", "_entity", "_exptl", "_ma_qa_metric", "_ma_qa_metric_local")
BYTE_TYPES = {1: "i1", 2: "<i2", 3: "<i4", 4: "u1", 5: "<u2", 6: "<u4", 32: "<f4", 33: "<f8"}
MAX_ROWS = 10_000_000  # A few bytes of run-length code could otherwise fill the memory.


def read_binary_cif(data: bytes) -> gemmi.cif.Block:
    """The categories that reading needs, with only the atoms named CA."""
    block = gemmi.cif.Block("binary")
    try:
        for category in msgpack.unpackb(data)["dataBlocks"][0]["categories"]:
            if (name := "_" + category["name"].lstrip("_")) in CATEGORIES:
                block.set_mmcif_category(name, _as_text(category["columns"]))
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"not valid BinaryCIF ({error!r})") from error
    return block


def _as_text(columns: list[dict[str, Any]]) -> dict[str, list[str | None]]:
    names = [_decode(**column["data"]) for column in columns if column["name"] == "label_atom_id"]
    rows = names[0] == "CA" if names else slice(None)
    texts = {}
    for column in columns:
        values = _decode(**column["data"])[rows].astype(str).astype(object)
        if column.get("mask"):
            values[_decode(**column["mask"])[rows] != 0] = None
        texts[column["name"]] = [value or None for value in values]
    return texts


def _decode(data: Any, encoding: list[dict[str, Any]]) -> NDArray[Any]:
    for step in reversed(encoding):
        match step["kind"]:
            case "ByteArray":
                data = np.frombuffer(data, BYTE_TYPES[step["type"]])
            case "FixedPoint":
                data = data / step["factor"]
            case "IntervalQuantization":
                data = step["min"] + data * ((step["max"] - step["min"]) / (step["numSteps"] - 1))
            case "RunLength":
                if data[1::2].sum() > MAX_ROWS:
                    raise ValueError(f"a column has over {MAX_ROWS:,} rows")
                data = np.repeat(data[::2], data[1::2])
            case "Delta":
                data = step["origin"] + np.cumsum(data, dtype=np.int64)
            case "IntegerPacking":
                limits = np.iinfo(data.dtype)
                continued = (data == limits.max) | ((data == limits.min) & (limits.min < 0))
                data = np.diff(np.cumsum(data, dtype=np.int64)[~continued], prepend=0)
            case "StringArray":
                offsets = _decode(step["offsets"], step["offsetEncoding"]).tolist()
                strings = [step["stringData"][start:end] for start, end in pairwise(offsets)]
                data = np.array([*strings, ""], object)[_decode(data, step["dataEncoding"])]
            case kind:
                raise ValueError(f"unknown BinaryCIF encoding {kind}")
    return data
