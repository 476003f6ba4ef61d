"""BinaryCIF, decoded by Biopython into the block that the mmCIF reader takes."""

import gemmi
import msgpack
import numpy as np
from Bio.PDB.binary_cif import _decode

CATEGORIES = ("_atom_site", "_entity", "_exptl", "_ma_qa_metric")


def read_binary_cif(data: bytes) -> gemmi.cif.Block:
    """The categories that reading needs, with only the atoms named CA."""
    block = gemmi.cif.Block("binary")
    try:
        for category in msgpack.unpackb(data)["dataBlocks"][0]["categories"]:
            if (name := "_" + category["name"].lstrip("_")) in CATEGORIES:
                block.set_mmcif_category(name, _columns(category["columns"]))
    except (KeyError, TypeError, AssertionError) as error:
        raise ValueError(f"not valid BinaryCIF ({error!r})") from error
    return block


def _columns(encoded: list[dict]) -> dict[str, list[str | None]]:
    columns = {}
    for column in encoded:
        values = _decode(column).astype(object)
        if column.get("mask"):
            values[_decode({"data": column["mask"]}) != 0] = None
        columns[column["name"]] = values
    names = columns.get("label_atom_id")
    rows = slice(None) if names is None else np.flatnonzero(names == "CA")
    return {
        name: [None if value is None else str(value) for value in values[rows]]
        for name, values in columns.items()
    }
