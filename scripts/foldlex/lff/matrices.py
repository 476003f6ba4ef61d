"""Distance matrices as a table with one row a residue, written and read a band at a time."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from foldlex.core.parallel import progress
from foldlex.core.ragged import offsets_of
from foldlex.io.columns import number_column, numbers_of, ragged_values, text_column
from foldlex.io.tables import Provenance, TableKind, open_parquet, read_parquet, table_writer
from foldlex.lff.columns import vector_column
from foldlex.lff.sampling import draw_centres
from foldlex.lff.settings import CodebookSettings
from foldlex.lff.window_set import WindowSet
from foldlex.structures.collection import Structures

DISTANCES = TableKind(
    "distances",
    pa.schema(
        [
            ("id", pa.string()),
            ("position", pa.int32()),
            ("segment", pa.int32()),  # From 1; the next begins at each break.
            ("distances", pa.list_(pa.float32())),  # In Å and uncapped, to each row of this id.
        ]
    ),
)
_VALUES_A_BAND = 2**20


def write_distances(
    structures: Structures, path: Path, provenance: Provenance | None = None
) -> None:
    """Write the Cα distance matrix of each chain's unmasked residues."""
    from foldlex.structures.windows.distances import coordinate_planes, distance_blocks

    traces = structures.traces()
    with table_writer(path, DISTANCES, provenance) as append:
        for chain, id_ in enumerate(progress(structures.ids, "Distances")):
            rows = slice(*traces.offsets[chain : chain + 2])
            planes, positions = coordinate_planes(traces.ca[rows]), traces.positions[rows] + 1
            segments = np.cumsum(traces.starts_segment[rows], dtype=np.int32)
            length = len(positions)
            step = max(1, _VALUES_A_BAND // max(1, length))
            for top in range(0, length, step):
                height = min(step, length - top)
                band = distance_blocks(planes, np.array([[top, 0]]), height, length, np.inf)[0]
                columns = [
                    text_column([id_] * height),
                    number_column(positions[top : top + height]),
                    number_column(segments[top : top + height]),
                    vector_column(band),
                ]
                append(pa.Table.from_arrays(columns, schema=DISTANCES.schema))


def sample_matrices(path: Path, settings: CodebookSettings) -> WindowSet:
    """The windows that `sample_windows` cuts, read from every matrix in a table instead."""
    residues = read_parquet(path, ["id", "position", "segment"])
    ids = np.array(residues["id"].to_pylist(), object)
    starts_chain = np.r_[True, ids[1:] != ids[:-1]]
    starts_segment = starts_chain | (np.diff(numbers_of(residues["segment"]), prepend=0) != 0)
    offsets = np.append(np.flatnonzero(starts_chain), len(ids))
    centres = draw_centres(offsets, starts_segment, settings)

    across = np.arange(settings.window)
    rows = (centres[:, :1] + across).ravel()  # One for each row of each window.
    chain_starts = offsets[np.searchsorted(offsets, centres[:, 1], "right") - 1]
    columns = np.repeat(centres[:, 1] - chain_starts, settings.window)
    order = np.argsort(rows, kind="stable")
    sorted_rows = rows[order]
    values = np.empty((len(rows), settings.window), np.float32)
    top = 0
    with open_parquet(path) as file:
        for group in range(file.num_row_groups):
            band, widths = ragged_values(file.read_row_group(group)["distances"], np.float32)
            wanted = order[slice(*np.searchsorted(sorted_rows, [top, top + len(widths)]))]
            starts = offsets_of(widths)[rows[wanted] - top] + columns[wanted]
            values[wanted] = band[starts[:, None] + across]
            top += len(widths)
    windows = np.minimum(values, settings.cap, out=values).reshape(len(centres), -1)
    corners = numbers_of(residues["position"])[centres]
    return WindowSet(settings.shape, windows, ids[centres[:, 0]], corners)
