"""The tables of an alphabet experiment."""

import pyarrow as pa

from foldlex.io.tables import TableKind

_TEXT, _COUNT, _NUMBER = pa.string(), pa.int64(), pa.float64()


def _kind(name: str, /, **columns: pa.DataType) -> TableKind:
    return TableKind(f"alphabet {name}", pa.schema(columns))


# By the name of each table's file, and of its attribute of `Alphabet`.
KINDS = {
    "indexing": _kind("indexing", residue=_TEXT, symbol=_COUNT),
    "symbols": _kind(
        "symbols", symbol=_COUNT, residues=_TEXT, in_positives=_NUMBER, in_negatives=_NUMBER
    ),
    "characteristics": _kind("characteristics", residue=_TEXT),
    "merges": _kind(
        "merges", step=_COUNT, left=_TEXT, right=_TEXT, delta_e=_NUMBER, symbols=_COUNT
    ),
    "tree": _kind(
        "tree",
        path=_TEXT,
        pattern=_TEXT,
        within=_COUNT,
        motif=_TEXT,
        prediction=_TEXT,
        positives=_COUNT,
        negatives=_COUNT,
    ),
    "evaluation": _kind(
        "evaluation",
        symbols=_COUNT,
        method=_TEXT,
        chosen=pa.bool_(),
        alphabet=_TEXT,
        overlap=_COUNT,
        accuracy=_NUMBER,
        standard_error=_NUMBER,
        sensitivity=_NUMBER,
        specificity=_NUMBER,
        tree_accuracy=_NUMBER,
    ),
    "left_out": _kind("left out", id=_TEXT, set=_TEXT, cause=_TEXT, detail=_TEXT, sequence=_TEXT),
}
PREDICTIONS = _kind(
    "predictions",
    id=_TEXT,
    start=_COUNT,
    end=_COUNT,
    prediction=_TEXT,
    positive_share=_NUMBER,
    path=_TEXT,
    windows=_COUNT,
    indexed=_TEXT,
)
