"""Encodings on disk: immutable shards, named by their model and content, and memory-mapped."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from foldlex.errors import InputError
from foldlex.files.atomic import atomic_path
from foldlex.files.columns import ragged_column, ragged_values
from foldlex.search.encoding import KEY_LENGTH, Block, Keys

SHARD_NAME = re.compile(r"(?P<model>[0-9a-f]{16})-[0-9a-f]{16}\.arrow")
BLOCKS_A_SHARD = 16

# A shard is an Arrow file with one record batch a block and one row a chain.
_TYPES: dict[str, Any] = {
    "vectors": np.int8,
    "ca": np.float32,
    "amino_acids": np.int8,
    "ranges": np.int32,
    "leaks": np.float32,
    "profiles": np.int8,
}
_SCHEMA = pa.schema(
    [("key", pa.string())]
    + [(name, pa.list_(pa.from_numpy_dtype(dtype))) for name, dtype in _TYPES.items()]
)


def shards_in(folder: Path, model_id: str | None = None) -> list[Path]:
    names = (SHARD_NAME.fullmatch(path.name) for path in sorted(folder.glob("*.arrow")))
    return [folder / name[0] for name in names if name and model_id in (None, name["model"])]


def write_shards(blocks: Iterable[Block], folder: Path, model_id: str) -> Iterator[Path]:
    """Each shard is whole on disk before the next is begun, so a stopped run loses little."""
    remaining = iter(blocks)
    while some := list(islice(remaining, BLOCKS_A_SHARD)):
        digest = hashlib.sha256(b"".join(block.keys.tobytes() for block in some)).hexdigest()
        path = folder / f"{model_id}-{digest[:16]}.arrow"
        with atomic_path(path) as partial, pa.ipc.new_file(str(partial), _SCHEMA) as writer:
            for block in some:
                writer.write_batch(_batch(block))
        yield path


def read_shard(path: Path) -> Sequence[Block]:
    try:
        reader = pa.ipc.open_file(pa.memory_map(str(path)))
        return [_block(reader.get_batch(k)) for k in range(reader.num_record_batches)]
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} is missing or damaged; run foldlex index again") from error


def key_column(keys: Keys) -> pa.Array:
    return ragged_column(keys.view(np.uint8), np.arange(len(keys) + 1) * KEY_LENGTH)


def keys_of(column: pa.ChunkedArray) -> Keys:
    return ragged_values(column, np.uint8)[0].view(f"S{KEY_LENGTH}")


def _batch(block: Block) -> pa.RecordBatch:
    columns = [key_column(block.keys)]
    for k, (name, dtype) in enumerate(_TYPES.items()):
        values, offsets = getattr(block, name), block.offsets if k < 3 else block.span_offsets
        columns.append(ragged_column(values.ravel().view(dtype), offsets * values[0].size))
    return pa.RecordBatch.from_arrays(columns, schema=_SCHEMA)


def _block(batch: pa.RecordBatch) -> Block:
    batch.validate(full=True)
    table = pa.Table.from_batches([batch])
    values = {name: ragged_values(table[name], dtype) for name, dtype in _TYPES.items()}
    (amino_acids, lengths), (leaks, span_counts) = values["amino_acids"], values["leaks"]
    block = Block(
        keys_of(table["key"]),
        lengths,
        span_counts,
        values["vectors"][0].reshape(len(amino_acids), -1),
        values["ca"][0].reshape(len(amino_acids), 3),
        amino_acids.view(np.uint8),
        values["ranges"][0].reshape(len(leaks), 2),
        leaks,
        values["profiles"][0].reshape(len(leaks), -1),
    )
    start, stop = block.ranges.T
    # The kernels do not check their bounds.
    if not ((start >= 0) & (start < stop) & (stop <= lengths[block.chain_of_span])).all():
        raise ValueError("a span lies outside its chain")
    return block
