"""Distance matrices as a table with a row for each residue, and windows drawn from that table."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.parallel import progress
from foldlex.core.ragged import offsets_of
from foldlex.core.types import Float32s, Offsets, Rows
from foldlex.io.columns import (
    number_column,
    numbers_of,
    ragged_column,
    ragged_values,
    text_column,
    vector_column,
)
from foldlex.io.tables import TableKind, open_parquet, read_parquet, read_provenance, table_writer
from foldlex.lff.sampling import draw_windows
from foldlex.lff.settings import CodebookSettings
from foldlex.lff.window_set import WindowSet
from foldlex.structures.collection import Structures

# A table with a cap has one more column, `partners`: the row of this id, from 1, of each distance.
DISTANCES = TableKind(
    "distances",
    pa.schema(
        [
            ("id", pa.string()),
            ("position", pa.int32()),
            ("segment", pa.int32()),  # From 1; the next begins at each break.
            ("distances", pa.list_(pa.float32())),  # In Å, to each row of this id.
        ]
    ),
)
_BAND_VALUES = 2**20  # A matrix is written and read in bands of rows, one to a row group.


def write_distances(
    structures: Structures,
    path: Path,
    cap: float | None = None,
    chosen_by: CodebookSettings | None = None,
) -> None:
    """Write the Cα distance matrix of each chain's unmasked residues.

    With `cap`, only the distances under it are kept. A residue has a bounded number of those, so
    the table then grows with the residues and not with their square. `chosen_by`, the settings
    that picked these structures, is only recorded.
    """
    from foldlex.structures.windows.distances import coordinate_planes, distance_blocks

    provenance: dict[str, float | None] = {"cap": cap}
    if chosen_by:
        provenance |= {"proteins": chosen_by.proteins, "seed": chosen_by.seed}
    traces = structures.traces()
    with table_writer(path, DISTANCES, provenance) as append:
        for chain, id_ in enumerate(progress(structures.ids, "Distances")):
            rows = slice(*traces.offsets[chain : chain + 2])
            planes, positions = coordinate_planes(traces.ca[rows]), traces.positions[rows] + 1
            segments = np.cumsum(traces.starts_segment[rows], dtype=np.int32)
            length = len(positions)
            step = max(1, _BAND_VALUES // max(1, length))
            for top in range(0, length, step):
                height = min(step, length - top)
                band = distance_blocks(planes, np.array([[top, 0]]), height, length, np.inf)[0]
                columns = {
                    "id": text_column([id_] * height),
                    "position": number_column(positions[top : top + height]),
                    "segment": number_column(segments[top : top + height]),
                    **_band_columns(band, cap),
                }
                append(pa.Table.from_arrays(list(columns.values()), list(columns)))


def _band_columns(band: Float32s, cap: float | None) -> dict[str, pa.Array]:
    if cap is None:
        return {"distances": vector_column(band)}
    height, width = band.shape
    near = np.flatnonzero(band < cap)
    offsets = np.searchsorted(near, np.arange(height + 1) * width)
    return {
        "distances": ragged_column(band.ravel()[near], offsets),
        "partners": ragged_column((near % width + 1).astype(np.int32), offsets),
    }


def sample_distances(path: Path, settings: CodebookSettings) -> WindowSet:
    """The windows that `sample_windows` cuts, read from every matrix in a table instead."""
    stored_cap = read_provenance(path, DISTANCES).get("cap")
    if stored_cap is not None and stored_cap < settings.cap:
        raise InputError(
            f"{path} holds only the distances under {stored_cap:g} Å; "
            f"write it again with --cap {settings.cap:g}"
        )
    residues = read_parquet(path, ["id", "position", "segment"])
    if not len(residues):
        return WindowSet.empty(settings.shape)
    ids = np.array(residues["id"].to_pylist(), object)
    starts_chain = np.ones(len(ids), bool)
    starts_chain[1:] = ids[1:] != ids[:-1]
    starts_segment = starts_chain | (np.diff(numbers_of(residues["segment"]), prepend=0) != 0)
    offsets = np.append(np.flatnonzero(starts_chain), len(ids))
    corners = draw_windows(offsets, starts_segment, settings)
    windows = _read_windows(path, offsets, corners, settings.window)
    np.minimum(windows, settings.cap, out=windows)
    positions = numbers_of(residues["position"])[corners]
    return WindowSet(settings.shape, windows, ids[corners[:, 0]], positions)


def _read_windows(path: Path, offsets: Offsets, corners: Rows, size: int) -> Float32s:
    """The (n, size²) windows at (n, 2) pairs of rows, where chains start at `offsets`."""
    lengths, across = np.diff(offsets), np.arange(size)
    matrix_widths, chain_starts = np.repeat(lengths, lengths), np.repeat(offsets[:-1], lengths)
    # Each row of each window is a run of values in one row of the table.
    rows = (corners[:, :1] + across).ravel()
    columns = np.repeat(corners[:, 1] - chain_starts[corners[:, 1]], size)
    order = np.argsort(rows, kind="stable")
    sorted_rows = rows[order]
    runs = np.empty((len(rows), size), np.float32)
    top = 0
    with open_parquet(path) as file:
        for group in range(file.num_row_groups):
            table = file.read_row_group(group)
            row_starts = offsets_of(matrix_widths[top : top + len(table)])
            wanted = order[slice(*np.searchsorted(sorted_rows, [top, top + len(table)]))]
            starts = row_starts[rows[wanted] - top] + columns[wanted]
            runs[wanted] = _whole_rows(table, row_starts)[starts[:, None] + across]
            top += len(table)
    return runs.reshape(len(corners), -1)


def _whole_rows(table: pa.Table, row_starts: Offsets) -> Float32s:
    """The rows' distances end to end, with infinity for those that a cap left out."""
    distances, counts = ragged_values(table["distances"], np.float32)
    if "partners" not in table.column_names:
        return distances
    partners, _ = ragged_values(table["partners"], np.int32)
    whole = np.full(row_starts[-1], np.inf, np.float32)
    whole[np.repeat(row_starts[:-1], counts) + partners - 1] = distances
    return whole
