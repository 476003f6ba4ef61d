"""Small tables from their rows. By way of JSON, Arrow does not import pandas."""

import io
import json
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.json

from foldlex.io.tables import TableKind


def table_of(rows: Iterable[Mapping[str, Any]], kind: TableKind) -> pa.Table:
    """Absent cells and NaN are null, and further ones follow the kind's own columns."""
    known = ({name: cell if cell == cell else None for name, cell in row.items()} for row in rows)
    text = "\n".join(map(json.dumps, known)).encode()
    return pyarrow.json.read_json(
        io.BytesIO(text or b"{}"),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 2),
        pyarrow.json.ParseOptions(explicit_schema=kind.schema),
    ).slice(0, None if text else 0)
