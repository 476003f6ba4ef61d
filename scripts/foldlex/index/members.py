"""Decide an index's next members, so that none is lost unless the user says so."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.parallel import in_runs
from foldlex.io.mapped import releasing
from foldlex.io.tables import BATCH_ROWS
from foldlex.structures.collection import Structures


class Change(NamedTuple):
    """The members that an index is to have, and the ids by what becomes of them."""

    members: Structures
    added: list[str]
    kept: list[str]
    updated: list[str]  # Read again from their own file, which has been edited.
    dropped: list[str]  # Gone, or replaced by another structure of the same id.

    def __str__(self) -> str:
        updated = f", {len(self.updated):,} updated" if self.updated else ""
        return (
            f"{len(self.added):,} added, {len(self.kept):,} kept{updated}, "
            f"{len(self.dropped):,} dropped"
        )


def plan_change(earlier: Structures | None, inputs: Structures, add: bool) -> Change:
    """Compare the `earlier` members with `inputs`, which replace them or, with `add`, join them."""
    if earlier is None:
        return Change(inputs, inputs.ids, [], [], [])
    row_in_inputs = {id_: row for row, id_ in enumerate(inputs.ids)}
    old_files, new_files = earlier.cells("file"), inputs.cells("file")
    kept, updated, dropped, absent = list[str](), list[str](), list[str](), list[int]()
    batches = in_runs(np.arange(len(earlier)), BATCH_ROWS)
    for row in (row for batch in releasing(batches) for row in batch.tolist()):
        id_ = earlier.ids[row]
        new_row = row_in_inputs.get(id_)
        if new_row is None:
            absent.append(row)
            (kept if add else dropped).append(id_)
        elif _same_chain(earlier.table, row, inputs.table, new_row):
            kept.append(id_)
        elif old_files[row] == new_files[new_row] and not add:
            updated.append(id_)
        else:
            dropped.append(id_)
    staying = {*kept, *updated}
    added = [id_ for id_ in inputs.ids if id_ not in staying]
    members = _joined(earlier.take(absent), inputs) if add else inputs
    return Change(members, added, kept, updated, dropped)


def refuse_to_drop(change: Change) -> None:
    """Raise `InputError` if `change` drops a member: the index may hold its only copy."""
    replaced = sorted(set(change.dropped) & set(change.added))
    absent = sorted(set(change.dropped) - set(replaced))
    if absent:
        raise InputError(
            f"these inputs lack {len(absent):,} of the index's chains, such as {absent[0]}; give "
            "--add to keep them, or --drop to remove them"
        )
    if replaced:
        raise InputError(
            f"these inputs would replace {len(replaced):,} of the index's chains, such as "
            f"{replaced[0]}, by a different structure of the same id; rename the files, or give "
            "--drop to replace them (with --add, the other members stay)"
        )


def _same_chain(one: pa.Table, row: int, other: pa.Table, other_row: int) -> bool:
    return all(one[name][row] == other[name][other_row] for name in ("sequence", "ca"))


def _joined(earlier: Structures, inputs: Structures) -> Structures:
    """Sorted by id. What was skipped earlier stays listed, unless the inputs name it again."""
    named = {*inputs.ids, *inputs.skipped["id"].to_pylist()}
    still_skipped = [id_ not in named for id_ in earlier.skipped["id"].to_pylist()]
    skipped = earlier.skipped.filter(pa.array(still_skipped, pa.bool_()))
    both = Structures(
        pa.concat_tables([earlier.table, inputs.table]), pa.concat_tables([skipped, inputs.skipped])
    )
    return both.take(np.array(sorted(range(len(both)), key=both.ids.__getitem__)))
