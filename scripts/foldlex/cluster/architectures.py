"""The architecture of a chain: the clusters of its domains, in their order along it."""

from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa

from foldlex.io.columns import number_column, ragged_values, text_column
from foldlex.structures.collection import Structures

# With a letter and spaces, a spreadsheet takes no architecture for a number, a date or a formula.
CLUSTER_PREFIX, SEPARATOR = "c", " + "


def architecture_table(structures: Structures, members: pa.Table) -> pa.Table | None:
    """A row for each chain at each level, or None unless `structures` were cut from chains.

    `members` has each structure's `id`, `level` and `cluster`. A level's rows are grouped by
    architecture, the commonest first.
    """
    if not structures.is_cut:
        return None
    domains_of = _domains_in_order(structures)
    cluster_of: dict[str, dict[str, int]] = defaultdict(dict)
    columns = (members[name].to_pylist() for name in ("level", "id", "cluster"))
    for level, id_, cluster in zip(*columns, strict=True):
        cluster_of[level][id_] = cluster

    rows = []
    for level, clusters in cluster_of.items():
        found = {chain: tuple(clusters[id_] for id_ in ids) for chain, ids in domains_of.items()}
        sizes = Counter(found.values())
        by_size = sorted((-sizes[numbers], numbers, chain) for chain, numbers in found.items())
        for _, numbers, chain in by_size:
            text = SEPARATOR.join(f"{CLUSTER_PREFIX}{number}" for number in numbers)
            rows.append((chain, level, text, sizes[numbers], SEPARATOR.join(domains_of[chain])))
    chains, levels, architectures, counts, domains = zip(*rows, strict=True)
    return pa.table(
        {
            "structure": text_column(chains),
            "level": text_column(levels),
            "architecture": text_column(architectures),
            "size": number_column(np.array(counts, np.int32)),
            "domains": text_column(domains),
        }
    )


def _domains_in_order(structures: Structures) -> dict[str, list[str]]:
    """By chain, the ids of its domains, ordered by the number of their first residues."""
    numbers, _ = ragged_values(structures.table["residue_numbers"], np.int32)
    starts = numbers[structures.offsets[:-1]].tolist()
    chains = structures.table["cut_from"].to_pylist()
    domains_of = defaultdict(list)
    for _, id_, chain in sorted(zip(starts, structures.ids, chains, strict=True)):
        domains_of[chain or id_].append(id_)
    return domains_of
